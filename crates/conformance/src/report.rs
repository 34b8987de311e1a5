use std::fmt::{Debug, Display};
use std::path::Path;
use std::process::ExitCode;

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub(crate) fn same<T: PartialEq<U> + Debug, U: Debug>(
    what: &str,
    found: T,
    expected: U,
) -> Outcome {
    if found == expected {
        return Ok(());
    }
    Err(format!(
        "{what} is {:.300}, expected {:.300}",
        format!("{found:?}"),
        format!("{expected:?}")
    )
    .into())
}

#[derive(Default)]
pub(crate) struct Report {
    file: String,
    passed: u64,
    failed: u64,
}

impl Report {
    pub(crate) fn file(&mut self, path: &Path, check: impl FnOnce(&mut Self) -> Outcome) {
        let before = self.passed + self.failed;
        self.file = path.display().to_string();
        let outcome = check(self);
        if outcome.is_err() || self.passed + self.failed == before {
            self.case("the file", || outcome.and(Err("it has no cases".into())));
        }
        println!("{}: {} cases", self.file, self.passed + self.failed - before);
    }

    pub(crate) fn case(&mut self, name: impl Display, check: impl FnOnce() -> Outcome) {
        match check() {
            Ok(()) => self.passed += 1,
            Err(error) => {
                self.failed += 1;
                println!("FAILED {}: {name}: {error}", self.file);
            }
        }
    }

    pub(crate) fn finish(mut self) -> ExitCode {
        if self.passed + self.failed == 0 {
            self.case("the folder", || Err("it has no vectors".into()));
        }
        println!("{} passed, {} failed", self.passed, self.failed);
        ExitCode::from(u8::from(self.failed > 0))
    }
}
