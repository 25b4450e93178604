/* Takes exactly two RISC-V instructions a turn. */
#define SPIN(turns) __asm__ volatile("1: addi %0, %0, -1\n bnez %0, 1b" : "+r"(turns))

void brief(unsigned turns) { SPIN(turns); }
void lengthy(unsigned turns) { SPIN(turns); }
void interrupted(unsigned turns) { SPIN(turns); }
void handler(unsigned turns) { SPIN(turns); }
