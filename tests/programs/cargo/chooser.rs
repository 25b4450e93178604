use trace_buffer::{Level, Levels};

unsafe extern "C" {
    safe fn sum_three(a: i32, b: i32, c: i32) -> i32;
}

fn main() {
    let at_first = trace_buffer::is_recording();
    trace_buffer::stop();
    let once_stopped = trace_buffer::is_recording();
    sum_three(0, 0, 0);
    trace_buffer::start();

    let disabled = trace_buffer::disable(c"sum_two", Levels::All);
    let too_severe = trace_buffer::enable(c"sum_two", Levels::UpTo(Level::MODULE));
    sum_three(4, 5, 6);
    let enabled = trace_buffer::enable(c"*two", Levels::Only(Level::FUNCTION));
    sum_three(1, 2, 3);
    println!("{at_first} {once_stopped} {disabled} {too_severe} {enabled}");
}
