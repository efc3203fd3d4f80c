//! A verifier that uses all of `Conversation`, and calls each tool that a verifier may hold. It is written once in each
//! language, and each must send its model the same requests.

use remit_sdk::{
    Brief, Conversation, Error, Failure, Fields, Role, Step, Tool, Value, board, cite, eval, exec, fetch, json, mail,
    mcp, parse, read, task, toolkit, verdict,
};

struct Probe;
remit_sdk::export!(Probe);

impl Role for Probe {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        println!("first line");
        println!("second line");
        eprintln!("third line");
        let text = || toolkit::fields(&[("text", "string", "Any text.")]);
        let own_tools = [
            Tool::new("echo", "Say a text back.", text(), |arguments| match arguments.text("text") {
                "" => Step::Refuse("there is nothing to say".into()),
                text => Step::Say(format!("you said {text}")),
            }),
            Tool::new("tour", "Call each tool.", toolkit::fields(&[]), |_| tour(brief).into()),
            Tool::new("veto", "Reject the change.", text(), |arguments| Step::End(veto(brief, arguments.text("text")))),
        ];
        Conversation::new(brief, "You are a probe.")
            .with_background("house_rules", "Be brief.")
            .knowing("numbers", json!([1, 2, 3]))
            .with(own_tools)
            .with(toolkit::read())
            .with(toolkit::extras())
            .with(toolkit::exec())
            .with(toolkit::eval())
            .with(toolkit::board())
            .with(toolkit::escalate())
            .with(toolkit::fetch())
            .with(toolkit::mcp())
            .with_mail()
            .with_verdict()
            .between_turns(|turn| {
                if turn.text == "I am lost." {
                    return Some(Step::End(Err(Failure::Impossible("the model is lost".into()))));
                }
                let names: Vec<_> = turn.calls.iter().map(|call| call.name.as_str()).collect();
                (turn.number == 1).then(|| Step::Say(format!("In turn 1 you called: {}", names.join(" "))))
            })
            .run()
    }
}

fn veto(brief: &Brief, text: &str) -> Result<Value, Failure> {
    verdict::comment("shop.sh", 1, "It was right before.", true)?;
    verdict::comment("shop.sh", 1, text, false)?;
    Ok(brief.reject("acceptance", text, "it is undone")?)
}

/// Says what the tools give, one fact a line.
fn tour(brief: &Brief) -> Result<String, Error> {
    let mut lines = vec![format!("job {}", brief.job)];
    for file in eval::hunks()? {
        let [old, new] = [&file.old_path, &file.new_path].map(|path| path.as_deref().unwrap_or("-"));
        lines.push(format!("file {old} {new}"));
        lines.extend(file.removed().map(|(number, text)| format!("removed {number} {text}")));
        lines.extend(file.added().map(|(number, text)| format!("added {number} {text}")));
    }
    for check in eval::run_checks()? {
        lines.push(format!("check {} {}", check.name, if check.passed { "passed" } else { "failed" }));
    }
    let first_line = Some(read::Span { first_line: 1, last_line: 1 });
    let (before, after) = (read::read_base("shop.sh", first_line)?, read::read_text("shop.sh", None)?);
    lines.push(format!("base {}", before.text().trim_end()));
    lines.push(format!("now {} lines, cited as {}", after.total_lines, cite(&after.uri)));
    lines.push(format!("files {}", remit_sdk::all_files("*.sh")?.join(" ")));
    for hit in read::search("double", Some("shop.sh"))?.hits {
        lines.push(format!("hit {} {}", hit.path, hit.line));
    }
    let document = read::read_document("notes/cut.pdf", None)?;
    lines.push(format!(
        "document {} {}",
        document.place.unwrap_or_default(),
        document.unread.map(|unread| unread.cause).unwrap_or_default()
    ));
    lines.push(format!("unread {}", read::unread_sources()?.sources[0].path));
    lines.push(format!("passages {}", read::search_documents("naïve", None, 0)?.passages.len()));
    let quotes = read::find_quotes("naive", "", 1)?;
    lines.push(format!("quote {} {}", quotes.quotes[0].value, quotes.quotes[0].score));
    if let Err(refusal) = read::read_base("missing.txt", None) {
        lines.push(format!("refused {}", refusal.message));
    }
    let greeting = exec::exec("greet", &["wörld".into()])?;
    lines.push(format!("exec {} {}", greeting.exit_code.unwrap_or(-1), greeting.text.trim_end()));
    for tool in mcp::tools() {
        let answer = mcp::call(&tool.name, r#"{"text":"hello"}"#)?;
        lines.push(format!("mcp {} {}", tool.name, parse(&answer.content)[0].text("text")));
    }
    if let Err(refusal) = fetch::get("https://example.invalid/") {
        lines.push(format!("refused {}", refusal.message));
    }
    if let Err(refusal) = board::claim("") {
        lines.push(format!("refused {}", refusal.message));
    }
    lines.push(format!("mail {}", mail::receive(Some(0))?.map_or("none".into(), |envelope| envelope.topic)));
    task::progress("toured");
    Ok(lines.join("\n"))
}
