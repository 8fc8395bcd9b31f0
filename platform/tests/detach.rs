use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use cortado_platform::detach::{self, Caller};

const LIMIT: Duration = Duration::from_secs(120);

fn appears(path: &Path) -> bool {
    const PAUSE: Duration = Duration::from_millis(5);
    (0..LIMIT.as_millis() / PAUSE.as_millis()).inspect(|_| std::thread::sleep(PAUSE)).any(|_| path.exists())
}

#[test]
fn the_work_holds_up_neither_the_caller_nor_its_pipes() {
    let folder = tempfile::tempdir().unwrap();
    let (go, done) = (folder.path().join("go"), folder.path().join("done"));
    let (mut reader, writer) = io::pipe().unwrap();
    // SAFETY: nothing is left out.
    unsafe { detach::run(Caller::LivesOn, &[], LIMIT, || _ = appears(&go) && fs::write(&done, "").is_ok()) }.unwrap();

    drop(writer);
    assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    assert!(!done.exists());
    fs::write(go, "").unwrap();
    assert!(appears(&done));
}
