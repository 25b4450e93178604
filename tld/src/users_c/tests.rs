use std::fs;
use std::process::Command;

use super::*;
use crate::config::{Options, load};

struct Fixture {
    folder: tempfile::TempDir,
    tracer: Tracer,
    compiler: &'static str,
}

impl Fixture {
    fn new(compiler: &'static str, ini: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(
            folder.path().join("api.h"),
            "struct p { int x; };\nlong api(struct p, ...);\nint old();",
        )
        .unwrap();
        let config = folder.path().join("t.ini");
        fs::write(&config, ini).unwrap();
        let config = Some(config);
        let tracer = load(Options {
            config,
            ..Options::default()
        })
        .unwrap();
        Self {
            folder,
            tracer,
            compiler,
        }
    }

    fn with<T>(&self, work: impl FnOnce(&Tracer, Compiler<'_>) -> T) -> T {
        let command = &|| Command::new(self.compiler);
        work(
            &self.tracer,
            Compiler {
                command,
                folder: self.folder.path(),
            },
        )
    }

    fn declarations(&self, wanted: &[&str]) -> Result<Vec<String>> {
        let mut found = wanted
            .iter()
            .map(|&name| (name.into(), Err(Refusal::NoDwarf)))
            .collect();
        let mut types = TypeTable::default();
        self.with(|tracer, compiler| {
            complete_signatures(&mut found, tracer, compiler, &mut types)
        })?;
        let shown = wanted.iter().map(|&name| match &found[name] {
            Ok(signature) => signature.declaration(name, &types),
            Err(refusal) => format!("{refusal:?}"),
        });
        Ok(shown.collect())
    }
}

#[test]
fn signatures_come_from_the_configuration_its_headers_and_the_library() {
    let ini = "[tracer]\nheader = api.h\nsignatures = s\nfunctions = libc\n[s]\n\
               f = bool, void (*)(int, char), uint8_t[4]\nunwanted = no_such_type";
    for compiler in ["gcc", "clang"] {
        let found =
            Fixture::new(compiler, ini).declarations(&["f", "api", "old", "gone", "malloc"]);
        let expected = [
            "bool f(void (*)(int, char), uint8_t*)",
            "long api(struct p, ...)",
            "NoPrototype",
            "NoDwarf",
            "void* malloc(size_t)",
        ];
        assert_eq!(found.unwrap(), expected, "{compiler}");
    }
}

#[test]
fn a_compiler_error_names_the_line() {
    for (ini, place) in [
        (
            "[tracer]\nsignatures = s\n[s]\ng = bool\nf = int, mystery_t",
            "t.ini:5:1",
        ),
        ("[tracer]\nheader = api.h, gone.h", "t.ini:2:17"),
        (
            "[tracer]\nheader = api.h\ndefine = <<<C\nint a;\nint b = ;\nC",
            "t.ini:5:1",
        ),
    ] {
        for compiler in ["gcc", "clang"] {
            let error = Fixture::new(compiler, ini)
                .declarations(&["f", "g"])
                .unwrap_err();
            assert!(error.to_string().contains(place), "{error}");
        }
    }
}

#[test]
fn the_buffer_size_is_a_c_expression() {
    let size = |text: &str| {
        let fixture = Fixture::new("cc", &format!("[tracer]\n{text}"));
        fixture
            .with(defined_buffer_size)
            .map(|size| size.map(|size| size.value))
    };
    let define = "define = '#define RTLD_TRACE_BUFFER_SIZE";
    assert_eq!(
        size(&format!("{define} (1UL << 10) * sizeof(uint32_t)'")).unwrap(),
        Some(4096)
    );
    assert_eq!(size("cflags = -O1").unwrap(), None);
    let error = size(&format!("{define} -1'")).unwrap_err();
    assert!(error.to_string().contains("t.ini:2"), "{error}");
}
