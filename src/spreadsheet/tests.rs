use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::output::describe;

const COLUMNS: [&str; 5] = ["id", "title", "labels", "unmatched", "path"];

/// The line number and the title of each row, or the error message.
fn read_titles(text: &str) -> Result<Vec<(usize, String)>, String> {
    let parse_row = |cells: Cells| Ok(Some((cells.line_number, cells.text("title").to_owned())));
    parse_table(text, &[&["id"]], &COLUMNS, parse_row).map_err(|error| describe(&error))
}

#[test]
fn an_unclosed_quote_is_an_error_on_its_line_with_any_line_terminator() {
    for (table, expected) in [
        ("id,title\na,One\nb,\"Two\nc,Three\n", "line 3: a quote is not closed;"),
        ("id,title\n\na,\"One\nb,Two\nc,\"Three\"\n", "line 3: a quote is not closed until line 5"),
        ("id,title\na,\"One\nb,The 12\"\nc,Three\n", "line 2: a quote is not closed until line 3"),
        ("id;title;labels\na;\"One\nb;The 12\"\n", "line 2: a quote is not closed until line 3"),
        ("id,title,labels\na,\"One,\nb,Two\",x\n", "line 2: a quote is not closed until line 3"),
        ("id\n\"a\nb\"\n", "line 2: a quote is not closed until line 3"),
        ("id,title,labels\na,\"Two\nlines\",\"x\nb,c,d\n", "line 3: a quote is not closed;"),
        ("id,\"title\na,One\n", "line 1: a quote is not closed;"),
        ("Holdings\n\"2026\nid,title\na,One\n", "line 2: a quote is not closed;"),
        ("id,title\na,\"Best\" of all\n", "line 2: text follows a closing quote"),
    ] {
        for terminator in ["\n", "\r\n", "\r"] {
            let error = read_titles(&table.replace('\n', terminator)).unwrap_err();
            assert!(error.starts_with(expected), "{table:?} with {terminator:?}: {error}");
        }
    }
}

#[test]
fn valid_quoting_is_read() {
    let rows = read_titles("id,title\na,\"One, two,\nand three, four\"\n\nb,A 12\" disc\nc,\"\"\"C\"\"\" \n").unwrap();
    assert_eq!(rows, [(2, "One, two,\nand three, four".into()), (5, "A 12\" disc".into()), (6, "\"C\"".into())]);
}

#[test]
fn deleting_one_closing_quote_never_loses_a_row() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..2000 {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(&COLUMNS[..3]).unwrap();
        let row_count = rng.random_range(1..6);
        for _ in 0..row_count {
            let texts = ["a", "b, c", "12\"", "\"d\" e", "f\ng", "h;i"];
            writer.write_record([(); 3].map(|()| texts.choose(&mut rng).unwrap())).unwrap();
        }
        let mut table = String::from_utf8(writer.into_inner().unwrap()).unwrap();
        assert_eq!(read_titles(&table).map(|rows| rows.len()), Ok(row_count), "{table}");
        let closing_quotes: Vec<usize> = table.match_indices("\"\n").map(|(offset, _)| offset).collect();
        if let Some(&offset) = closing_quotes.choose(&mut rng) {
            table.remove(offset);
            assert!(read_titles(&table).is_err(), "{table}");
        }
    }
}

#[test]
fn a_misspelt_column_is_an_error_and_an_unrelated_one_is_not() {
    for name in ["lables", "Titel", "titles", "unmached", "un-matched", "paths", "labels:"] {
        let error = read_titles(&format!("id,{name}\na,b\n")).unwrap_err();
        assert!(error.starts_with("line 1: the column") && error.contains("misspelling"), "{name}: {error}");
    }
    for name in ["notes", "uid", "ip", "levels", "subtitle", "date", "part", "", "title,titles"] {
        assert!(read_titles(&format!("id,{name}\na,b\n")).is_ok(), "{name}");
    }
    assert_eq!(read_titles("id,title,Title\na,b,c\n").unwrap_err(), "line 1: the column title is there twice");
}

#[test]
fn a_list_of_ranges_is_not_split_inside_a_drop_frame_timecode() {
    let ranges =
        ["0-12.5", "10:00:00;00-10:00:05;15", "0:00:10-0:00:20", "30-10:01:00;02", "10:00:00:00 to 10:00:01;00"];
    for first in ranges {
        for second in ranges {
            for separator in [";", "; ", "\n"] {
                assert_eq!(TimeRange::split_list(&[first, second].join(separator)), [first, second]);
            }
        }
        assert!(first.parse::<TimeRange>().is_ok(), "{first}");
    }
}
