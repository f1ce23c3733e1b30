use std::fs;
use std::path::Path;

use super::audit::{self, Audit, Record};
use super::counters::{Counters, MAX_COUNTERS};
use super::journal::SPARE_LINES;

const FILE: &str = "p.counters.jsonl";

fn open(folder: &Path) -> Counters {
    Counters::stored(folder, "p")
}

#[test]
fn a_counter_expires_after_its_first_addition_and_a_read_starts_none() -> anyhow::Result<()> {
    let counters = Counters::in_memory();
    assert_eq!(counters.add("k", 0.0, 10, 0)?, 0.0);
    assert_eq!(counters.add("k", 1.0, 10, 5)?, 1.0);
    assert_eq!(counters.add("k", 2.0, 10, 14)?, 3.0);
    assert_eq!(counters.add("k", 0.0, 10, 15)?, 0.0);
    Ok(())
}

#[test]
fn a_full_table_refuses_a_new_counter_until_one_expires() -> anyhow::Result<()> {
    let counters = Counters::in_memory();
    (0..MAX_COUNTERS).try_for_each(|key| counters.add(&key.to_string(), 1.0, 10, 0).map(drop))?;
    assert!(counters.add("new", 1.0, 10, 0).is_err());
    assert_eq!([counters.add("0", 1.0, 10, 0)?, counters.add("new", 1.0, 10, 10)?], [2.0, 1.0]);
    Ok(())
}

#[test]
fn processes_that_count_at_once_lose_nothing_and_keep_the_file_small() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    std::thread::scope(|scope| {
        for _ in 0..3 {
            let counters = open(folder.path());
            scope.spawn(move || (0..SPARE_LINES).for_each(|_| _ = counters.add("k", 1.0, 10, 0).unwrap()));
        }
    });
    assert_eq!(open(folder.path()).add("k", 0.0, 10, 0)?, 3.0 * SPARE_LINES as f64);
    assert!(fs::read_to_string(folder.path().join(FILE))?.lines().count() < SPARE_LINES + 5);
    Ok(())
}

#[test]
fn a_file_of_version_1_opens_even_if_its_last_line_is_torn() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(
        folder.path().join(FILE),
        "{\"version\":1,\"key\":\"k\",\"total\":4.5,\"expires\":99}\n{\"version\":1,\"ke",
    )?;
    assert_eq!(open(folder.path()).add("k", 1.0, 10, 0)?, 5.5);
    assert_eq!(open(folder.path()).add("k", 0.0, 10, 0)?, 5.5);
    Ok(())
}

#[test]
fn a_file_of_another_version_is_an_error_and_not_a_total_of_zero() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join(FILE), "{\"version\":2}\n")?;
    let counters = open(folder.path());
    for _ in 0..2 {
        assert!(format!("{:#}", counters.add("k", 1.0, 10, 0).unwrap_err()).contains("format version 2"));
    }
    Ok(())
}

#[test]
fn damage_to_the_file_gives_nothing_back() -> anyhow::Result<()> {
    let damages: [fn(Vec<u8>) -> Vec<u8>; 4] = [
        |text| vec![0; text.len()],
        |_| Vec::new(),
        |text| text[..text.len() - 9].to_vec(),
        |text| text.into_iter().map(|byte| if byte == b':' { b';' } else { byte }).collect(),
    ];
    for damage in damages {
        let folder = tempfile::tempdir()?;
        let (running, file) = (open(folder.path()), folder.path().join(FILE));
        (0..3).try_for_each(|_| running.add("k", 1.0, 10, 0).map(drop))?;
        fs::write(&file, damage(fs::read(&file)?))?;
        assert_eq!([open(folder.path()).add("k", 1.0, 10, 0)?, running.add("k", 1.0, 10, 0)?], [4.0, 5.0]);
    }
    Ok(())
}

#[test]
fn a_damaged_file_without_its_spare_is_an_error_until_it_is_deleted() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join(FILE), [0; 60])?;
    let counters = open(folder.path());
    assert!(format!("{:#}", counters.add("k", 0.0, 10, 0).unwrap_err()).contains("delete it"));
    for _ in 0..2 {
        fs::remove_file(folder.path().join(FILE))?;
        assert_eq!(counters.add("k", 1.0, 10, 0)?, 1.0);
    }
    Ok(())
}

#[test]
fn a_hard_link_to_the_file_does_not_part_two_processes() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let both = [open(folder.path()), open(folder.path())];
    both.iter().try_for_each(|counters| counters.add("k", 1.0, 10, 0).map(drop))?;
    fs::hard_link(folder.path().join(FILE), folder.path().join("backup"))?;
    both.iter().cycle().take(3 * SPARE_LINES).try_for_each(|counters| counters.add("k", 1.0, 10, 0).map(drop))?;
    assert_eq!(open(folder.path()).add("k", 0.0, 10, 0)?, 2.0 + 3.0 * SPARE_LINES as f64);
    Ok(())
}

#[test]
fn an_audit_keeps_the_record_after_a_torn_line() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("p.audit.jsonl"), r#"{"version":1,"ti"#)?;
    Audit::new(folder.path(), "p").append(&Record::from_iter([("time".into(), "1".into())]));
    let mut records = Vec::new();
    let damaged = audit::read(folder.path(), &Default::default(), |record| {
        records.push(record);
        Ok(())
    })?;
    assert_eq!((records.len(), damaged), (1, 1));
    Ok(())
}

#[test]
fn processes_that_fill_an_audit_at_once_rotate_it_once() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    let record = Record::from_iter([("notes".into(), "x".repeat(100_000).into())]);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            let (audit, record) = (Audit::new(folder.path(), "p"), &record);
            scope.spawn(move || (0..35).for_each(|_| audit.append(record)));
        }
    });
    let mut records = Vec::new();
    audit::read(folder.path(), &Default::default(), |record| {
        records.push(record);
        Ok(())
    })?;
    assert_eq!(records.len(), 140);
    Ok(())
}
