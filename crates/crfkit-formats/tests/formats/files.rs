use std::fs;
use std::io::ErrorKind;

use crfkit_formats::{check_writable, read_file, write_file};

use crate::{assert_invalid, scratch};

#[test]
fn gzip_follows_the_name() {
    let folder = scratch();
    let path = folder.path().join("text.GZ");
    write_file(&path, b"one ").unwrap();
    let member = fs::read(&path).unwrap();
    assert_eq!(member[..2], [0x1f, 0x8b]);

    fs::write(&path, member.repeat(2)).unwrap();
    assert_eq!(read_file(&path).unwrap(), b"one one ");
    fs::write(&path, &member[..member.len() - 1]).unwrap();
    assert_invalid(read_file(&path), &["text.GZ", "cut short"]);
}

#[test]
fn system_failures_keep_their_kind_and_name_the_place() {
    let folder = scratch();
    let path = folder.path().join("absent").join("out.npy");
    assert_eq!(read_file(&path).unwrap_err().io_kind(), Some(ErrorKind::NotFound));
    for error in [write_file(&path, b"x").unwrap_err(), check_writable(&path).unwrap_err()] {
        assert_eq!(error.io_kind(), Some(ErrorKind::NotFound));
        assert!(
            error.to_string().contains(&format!("folder {}:", path.parent().unwrap().display())),
            "{error}"
        );
    }
    for path in [folder.path().into(), folder.path().join("new/")] {
        assert_eq!(check_writable(path).unwrap_err().io_kind(), Some(ErrorKind::IsADirectory));
    }
}

#[test]
fn writing_replaces_the_file_and_leaves_nothing_else() {
    let folder = scratch();
    let path = folder.path().join("model");
    write_file(&path, b"old and long").unwrap();
    check_writable(&path).unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"old and long");
    write_file(&path, b"new").unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"new");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn writing_follows_links_and_the_umask() {
    let folder = scratch();
    let [plain, target, link] = ["plain", "target", "link"].map(|name| folder.path().join(name));
    fs::write(&plain, "").unwrap();
    fs::write(&target, "old").unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();
    write_file(&link, b"new").unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&target).unwrap(), b"new");
    assert_eq!(target.metadata().unwrap().permissions(), plain.metadata().unwrap().permissions());
}
