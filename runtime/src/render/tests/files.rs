use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use crate::Report;
use crate::render::file::replace;
use crate::render::{Form, Saver};

fn put(path: &Path, text: &str) -> io::Result<()> {
    replace(path, |out| out.write_all(text.as_bytes()))
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.json");
    put(&path, "old").unwrap();
    let failed = replace(&path, |out| {
        out.write_all(&vec![b'x'; 100_000])?;
        Err(io::ErrorKind::StorageFull.into())
    });
    assert_eq!(failed.unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!(fs::read_to_string(path).unwrap(), "old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn rival_writers_leave_a_whole_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.json");
    let texts = ["a".repeat(200_000), "b".repeat(100_000)];
    thread::scope(|scope| {
        for text in &texts {
            scope.spawn(|| {
                for _ in 0..10 {
                    put(&path, text).unwrap();
                    assert!(texts.contains(&fs::read_to_string(&path).unwrap()));
                }
            });
        }
    });
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn links_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let [link, target] = ["latest.json", "run.json"].map(|name| folder.path().join(name));
    symlink("run.json", &link).unwrap();
    put(&link, "first").unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o600)).unwrap();
    put(&link, "second").unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&target).unwrap(), "second");
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_is_written_to_and_never_waited_for() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("report.txt");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    assert!(put(&pipe, "unread").is_err());

    let mut reader = fs::File::options().read(true).write(true).open(&pipe).unwrap();
    put(&pipe, "text").unwrap();
    assert!(!pipe.is_file());
    let mut received = [0; 4];
    io::Read::read_exact(&mut reader, &mut received).unwrap();
    assert_eq!(&received, b"text");
}

#[test]
fn a_neighbour_s_file_is_kept_and_ours_keeps_its_ending() {
    let pid = std::process::id();
    for (name, second) in [
        ("a.b.JSON", format!("a.b.pid{pid}.JSON")),
        ("a.trace.json", format!("a.pid{pid}.trace.json")),
        ("trace.json", format!("pid{pid}.trace.json")),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let mut savers = [(); 3].map(|()| Saver::new(SystemTime::now()));
        let third = second.replace(&pid.to_string(), &format!("{pid}-2"));
        let expected = [None, Some(folder.path().join(second)), Some(folder.path().join(third))];
        for _ in 0..2 {
            assert_eq!(savers.each_mut().map(|saver| save(saver, &path)), expected);
        }
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
    }
}

#[test]
fn a_lock_turns_a_writer_away_until_it_is_old() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.json");
    let lock = fs::File::create(folder.path().join(".a.json.gpu-timed-lock")).unwrap();
    let mut saver = Saver::new(SystemTime::now());
    assert!(save(&mut saver, &path).is_some());
    lock.set_modified(SystemTime::now() - Duration::from_secs(100)).unwrap();
    assert_eq!(save(&mut saver, &path), None);
}

fn save(saver: &mut Saver, path: &Path) -> Option<PathBuf> {
    saver.save(&Report::default(), Form::of(path).unwrap(), path).unwrap()
}
