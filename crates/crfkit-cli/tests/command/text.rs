//! Tagging, parsing and classifying.

use crate::Place;

const CHUNKS: &str =
    "the DT B-NP\ncat NN I-NP\nsat VB B-VP\n\n# SYM O\na DT B-NP\ndög NN I-NP\nran VB B-VP\n";
const TREES: &str = "# text = du chat dort\n1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tADP\t_\t_\t3\tcase\t_\t_\n\
    2\tle\tle\tDET\t_\t_\t3\tdet\t_\t_\n3\tchat noir\tchat\tNOUN\t_\t_\t4\tnsubj\t_\t_\n\
    3.1\tx\t_\t_\t_\t_\t_\t_\t_\t_\n4\tdort\tdormir\tVERB\t_\t_\t0\troot\t_\tSpaceAfter=No\n\n";

impl Place {
    fn with(files: &[(&str, &str)]) -> Self {
        let place = Self::empty();
        files.iter().for_each(|(name, text)| place.write(name, text));
        place
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    #[track_caller]
    fn text(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
fn a_tagger_trains_predicts_and_scores() {
    let place = Place::with(&[
        ("a.txt", CHUNKS),
        ("words.txt", "a DT\r\ncat\tNN \r\n\r\n\r\n-DOCSTART- -X-\r\nran VB"),
    ]);
    let trained = place.json("tag train a.txt -o m.crf --template chunking --l2 0.1");
    assert_eq!((&trained["tokens"], &trained["status"]), (&7.into(), &"optimal".into()));
    assert_eq!(
        place.text("tag predict m.crf words.txt"),
        "a DT B-NP\r\ncat\tNN\tI-NP \r\n\r\n\r\n-DOCSTART- -X-\r\nran VB B-VP"
    );
    place.text("tag predict m.crf a.txt -o tagged.txt");
    assert_eq!(place.json("tag score tagged.txt"), place.json("tag eval m.crf a.txt"));
    assert_eq!(place.json("tag score tagged.txt")["f1"], 1.0);
    let more = place.text("tag predict m.crf a.txt --n-best 2 --marginals");
    assert!(
        more.starts_with("the DT B-NP B-NP ") && more.lines().next().unwrap().split(' ').count() == 6,
        "{more}"
    );
    assert!(place.text("inspect m.crf").contains(r#"["B-NP","I-NP","#));
    place.refuses("tag predict m.crf a.txt -o a.txt", 1, &["replace an input"]);
}

#[test]
fn columns_as_people_save_them_give_one_model() {
    let place = Place::with(&[("a.txt", CHUNKS)]);
    let wanted = place.json("tag train a.txt -o m.crf");
    let utf16: Vec<u8> = format!("\u{feff}{CHUNKS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        CHUNKS.replace('\n', "\r\n"),
        CHUNKS.replace('\n', "\r"),
        CHUNKS.replace(' ', "\t").replace("\n\n", "\n\t\t\n"),
        CHUNKS.replace(' ', "   ").replace("\n\n", "\n \n\n\n"),
        format!("\u{feff}-DOCSTART- -X- O\n\n{}", CHUNKS.trim_end()),
        format!("Word POS Chunk\n{CHUNKS}"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        place.write("b.txt", &bytes);
        assert_eq!(place.json("tag train b.txt -o m.crf"), wanted, "{}", String::from_utf8_lossy(&bytes));
    }
    place.write("b.txt", "\u{feff}New York\tNN\n");
    assert!(place.text("tag predict m.crf b.txt").starts_with("\u{feff}New York\tNN\t"));
}

#[test]
fn bad_token_files_are_refused_with_their_line() {
    let place = Place::with(&[
        ("a.txt", CHUNKS),
        ("ragged.txt", "a DT B\nb I\n"),
        ("empty.txt", "\n"),
        ("t.tpl", "U0:%x[0,2]"),
    ]);
    place.write("latin.txt", b"a B\nd\xf6g I\n");
    place.write("bad.tpl", "# fine\nU0:%y[0,0]");
    place.refuses("tag train ragged.txt -o m.crf", 1, &["ragged.txt", "line 2", "2 columns"]);
    place.refuses("tag train latin.txt -o m.crf", 1, &["line 2", "UTF-8"]);
    place.refuses("tag train empty.txt -o m.crf", 1, &["no tokens"]);
    place.refuses(
        "tag train a.txt -o m.crf --template t.tpl",
        1,
        &["reads 3 column(s)", "2 before the label"],
    );
    place.refuses("tag train a.txt -o m.crf --template bad.tpl", 1, &["bad.tpl", "line 2"]);
    place.refuses("tag train a.txt -o m.crf --template chunks", 1, &["chunking-rich"]);
    place.refuses("tag train a.txt -o absent/m.crf", 1, &["absent"]);
    place.refuses("tag train a.txt -o m.crf --l2=-1", 2, &["zero or more"]);
}

#[test]
fn templates_attributes_and_vectors_describe_tokens_alike() {
    let attributes = "B\tU0\\:_B-1/a\tv:-2\nI\tU0\\:a/b\tv:1\n\nB\tU0\\:_B-1/b\tv:1\n";
    let files = [("a.txt", "a B\nb I\n\nB B\n"), ("a.crfsuite", attributes), ("v.txt", "2 1\na -2\nb 1\n")];
    let place = Place::with(&files);
    place.write("t.tpl", "# Bigrams\r\nU0:%lower[-1,0]/%lower[0,0]\r\n\r\nB\r\n");
    let [by_template, ready] = ["a.txt --template t.tpl --embeddings v.txt -o t.crf", "a.crfsuite -o r.crf"]
        .map(|arguments| {
            place.json(&format!("tag train {arguments} --tolerance 1e-9"))["objective"].as_f64().unwrap()
        });
    assert!((by_template - ready).abs() < 1e-6);
    assert_eq!(place.json("tag predict t.crf a.txt"), place.json("tag predict r.crf a.crfsuite"));
    assert!(place.text("inspect t.crf").contains("U0:_B-1/a"));
}

#[test]
fn known_labels_are_kept_and_training_goes_on_with_new_ones() {
    let files =
        [("a.txt", CHUNKS), ("some.txt", "the DT _\ncat NN B-VP\nsat VB _\n"), ("new.txt", "up IN B-PP\n")];
    let place = Place::with(&files);
    place.json("tag train a.txt some.txt -o m.crf --l2 0.1");
    let tags = place.json("tag predict m.crf some.txt --constrained --well-formed --marginals");
    assert_eq!(tags["sentences"][0]["tags"], serde_json::json!(["B-NP", "B-VP", "B-VP"]));
    assert!((tags["sentences"][0]["marginals"][1][2].as_f64().unwrap() - 1.0).abs() < 1e-12);
    place.refuses("tag predict m.crf new.txt --constrained", 1, &["line 1", "no label \"B-PP\""]);
    let [warm, cold] = ["--continue m.crf", ""]
        .map(|start| place.json(&format!("tag train a.txt some.txt new.txt -o n.crf --l2 0.1 {start}")));
    assert!((warm["objective"].as_f64().unwrap() / cold["objective"].as_f64().unwrap() - 1.0).abs() < 0.005);
    assert_eq!(warm["labels"], cold["labels"]);
}

#[test]
fn strict_scoring_drops_chunks_that_break_the_scheme() {
    let place = Place::with(&[
        ("iob.txt", "a B-X I-X\nb I-X I-X\n"),
        ("iobes.txt", "a B-X B-X\nb E-X I-X\nc S-Y S-Y\nd O B-Y\n"),
    ]);
    let f1 = |line: &str| place.json(&format!("tag score {line}"))["f1"].clone();
    assert_eq!(
        [f1("iob.txt"), f1("iob.txt --strict"), f1("iobes.txt"), f1("iobes.txt --strict")],
        [1.0, 0.0, 0.8, 2.0 / 3.0]
    );
}

#[test]
fn conllu_gets_its_own_columns_filled_and_the_rest_back() {
    let blank =
        ["ADP", "DET", "NOUN", "VERB"].iter().fold(TREES.to_owned(), |text, tag| text.replace(tag, "_"));
    let headless = TREES.replace("3\tcase", "_\t_").replace("0\troot", "_\t_");
    let place =
        Place::with(&[("a.conllu", TREES), ("untagged.conllu", &blank), ("headless.conllu", &headless)]);
    place.json("tag train a.conllu -o t.crf");
    assert_eq!(place.text("tag predict t.crf untagged.conllu"), TREES);
    assert_eq!(place.json("tag eval t.crf a.conllu")["f1"], serde_json::Value::Null);
    place.json("parse train a.conllu -o p.crf");
    assert_eq!(place.text("parse predict p.crf headless.conllu"), TREES);
    assert_eq!(place.json("parse eval p.crf a.conllu")["las"], 1.0);
    place.refuses("parse train headless.conllu -o q.crf", 1, &["line 3", "the head is"]);
    place.refuses("parse predict p.crf untagged.conllu", 1, &["tag it first"]);
}

/// The class follows the size, unless the colour is red.
fn table() -> String {
    let row = |n: usize| {
        let colour = ["red", "green", "blue"][n % 3];
        format!(
            "{}.5,{colour},{}\n",
            n * 7 % 30 * 100,
            if n.is_multiple_of(3) || n * 7 % 30 > 20 { "=yes" } else { "no" }
        )
    };
    "size,colour,answer\n".to_owned() + &(0..60).map(row).collect::<String>()
}

#[test]
fn tables_as_people_save_them_give_one_classifier() {
    let (table, new) = (table(), "Colour,size\nred,\npink,2900\nblue,100\n");
    let place = Place::with(&[("a.csv", &table), ("new.csv", new), ("bare.csv", "100,blue\n")]);
    let wanted = place.json("classify train a.csv -o m.crf");
    assert_eq!(place.json("classify eval m.crf a.csv")["auc"], 1.0);
    assert_eq!(place.text("classify predict m.crf new.csv"), "'=yes\n'=yes\nno\n");
    assert_eq!(place.text("classify predict m.crf bare.csv"), "no\n");
    let texts = [
        table.replace(',', ";").replace('.', ",").replace('\n', "\r\n"),
        format!("\u{feff}My survey,,\n\n{},,\n", table.replace(',', ", ")),
        table.replace(',', "\t"),
        table.split_once('\n').unwrap().1.to_owned(),
    ];
    for text in texts {
        place.write("b.csv", &text);
        assert_eq!(place.json("classify train b.csv -o n.crf"), wanted, "{text}");
    }
    place.write("b.csv", table.replace("700.5,green", "7OO,green"));
    place.refuses("classify train b.csv -o x.crf", 1, &["b.csv", "line 3", "7OO"]);
    place.write("b.csv", table.replace("700.5,green", "700"));
    place.refuses("classify train b.csv -o x.crf", 1, &["line 3", "2 cells"]);
    for (text, words) in [
        (table.replace("00.5,", " 000,"), ["line 3", "thousands"]),
        (table.replace(',', ";").replace('.', ",").replace("\n1400,5", "\n1.400"), ["line 4", "thousands"]),
        (table.replacen("no\n", "No.\n", 1), ["\"No.\"", "spell"]),
    ] {
        place.write("b.csv", text);
        place.refuses("classify train b.csv -o x.crf", 1, &words);
    }
    place.refuses("classify train a.csv -o x.crf --label size", 1, &["measurements"]);
    place.refuses("classify train a.csv -o x.crf --label colour --objective auc", 1, &["two classes"]);
}

#[test]
fn libsvm_rows_train_for_each_objective() {
    let rows = |labels: [&str; 3]| {
        (0..30)
            .map(|n| format!("{} {}:2 4000000000:0.{n} # note\n", labels[n % 3], n % 3))
            .collect::<String>()
    };
    let files = [
        ("two", rows(["+1", "-1", "-1.0"])),
        ("three", rows(["a", "b", "c"])),
        ("many", rows(["1,2", "2", ""])),
    ];
    let place = Place::with(&files.each_ref().map(|(name, text)| (*name, text.as_str())));
    for (name, objective, first) in
        [("two", "auc", "1"), ("two", "f1", "1"), ("three", "accuracy", "a"), ("many", "f1", "1,2")]
    {
        place.json(&format!("classify train {name} -o m.crf --objective {objective}"));
        assert_eq!(place.json(&format!("classify eval m.crf {name}"))[objective], 1.0, "{name}");
        assert_eq!(place.text(&format!("classify predict m.crf {name}")).lines().next(), Some(first));
    }
    place.write("bad", "1 1:2\n-1 1:nan\n");
    place.refuses("classify train bad -o x.crf", 1, &["bad", "line 2", "1:nan"]);
}
