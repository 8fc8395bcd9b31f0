//! Recordings of each released version stay readable, also when they are cut or edited.

use cortado_recording::{Event, ReadError, Reader, Record};

const VERSION_1: &str = include_str!("version-1.jsonl");

fn read(text: &[u8]) -> (Vec<Record>, usize, bool) {
    let mut reader = Reader::new(text).unwrap();
    let records = reader.by_ref().map(Result::unwrap).collect();
    (records, reader.damaged_lines(), reader.has_ended())
}

#[test]
fn version_1_is_read_whole_and_written_the_same() {
    let mut written = Vec::new();
    Reader::new(VERSION_1.as_bytes()).unwrap().header().write_to(&mut written).unwrap();
    read(VERSION_1.as_bytes()).0.iter().for_each(|record| record.write_to(&mut written).unwrap());
    assert_eq!(String::from_utf8(written).unwrap(), VERSION_1);
}

#[test]
fn a_cut_at_any_byte_loses_only_what_follows_it() {
    let (all, ..) = read(VERSION_1.as_bytes());
    for length in VERSION_1.find('\n').unwrap()..VERSION_1.len() - 1 {
        let (records, damaged, has_ended) = read(&VERSION_1.as_bytes()[..length]);
        let whole_lines = VERSION_1.as_bytes()[..=length].iter().filter(|&&byte| byte == b'\n').count();
        assert_eq!((&records[..], damaged, has_ended), (&all[..whole_lines - 1], 0, false), "{length}");
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let saved = format!("\u{feff}{}\r\n", VERSION_1.replace('\n', "\r\n"));
    assert_eq!(read(saved.as_bytes()), read(VERSION_1.as_bytes()));
}

#[test]
fn damaged_lines_are_counted_and_later_events_are_not() {
    let header = VERSION_1.lines().next().unwrap();
    let text = format!("{header}\n{{\"time_us\":1}}\n{{\"time_us\":2,\"event\":\"eclipse\",\"moon\":true}}\n");
    assert_eq!(read(text.as_bytes()), (vec![Record { time_us: 2, event: Event::Unknown }], 1, false));
}

#[test]
fn other_files_are_refused() {
    let error = |text: &str| Reader::new(text.as_bytes()).err().unwrap();
    assert!(matches!(error(""), ReadError::Empty));
    assert!(matches!(error("{\"format\":\"other\",\"version\":1}\n"), ReadError::NotARecording));
    assert!(matches!(error("{\"format\":\"cortado-recording\",\"version\":2}\n"), ReadError::Newer(2)));
}
