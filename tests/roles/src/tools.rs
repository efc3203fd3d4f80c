//! Each tool's calls as steps. A puppet imports a tool only if it lists its function here.

use remit_sdk::delegate::News;
use remit_sdk::{self as sdk, Budget, CommandOutput, Error, Failure, Fields, Order, Value, json, parse};

pub fn told<T: Into<Value>>(result: Result<T, Error>) -> Value {
    result.map_or_else(|error| json!({ "error": format!("{:?}", error.code), "message": error.message }), Into::into)
}

fn text(args: &[Value], index: usize) -> &str {
    args.get(index).and_then(Value::as_str).unwrap_or_default()
}

fn texts(value: Option<&Value>) -> Vec<String> {
    value.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn output(output: CommandOutput) -> Value {
    json!({ "exit_code": output.exit_code, "timed_out": output.timed_out, "text": output.text, "tests": parse(&output.tests), "uri": output.uri })
}

pub fn read(name: &str, args: &[Value]) -> Option<Value> {
    let excerpt = |excerpt: sdk::read::Excerpt| json!({ "text": excerpt.text(), "uri": excerpt.uri, "truncated": excerpt.truncated });
    let hit = |hit: &sdk::read::Hit| json!({ "path": hit.path, "line": hit.line, "uri": hit.uri });
    let quotes = args.get(2).and_then(Value::as_u64).unwrap_or(10) as u32;
    Some(match name {
        "read" => told(sdk::read::read_file(text(args, 0), None).map(excerpt)),
        "read-text" => told(sdk::read::read_text(text(args, 0), None).map(excerpt)),
        "read-base" => told(sdk::read::read_base(text(args, 0), None).map(excerpt)),
        "read-document" => told(sdk::read::read_document(text(args, 0), None).map(|document| {
            json!({ "text": document.excerpt.text(), "uri": document.excerpt.uri, "place": document.place, "unread": document.unread.map(|unread| unread.cause) })
        })),
        "search-documents" => told(
            sdk::read::search_documents(text(args, 0), None, 0)
                .map(|found| found.passages.iter().map(|passage| hit(&passage.hit)).collect::<Value>()),
        ),
        "find-quotes" => told(sdk::read::find_quotes(text(args, 0), text(args, 1), quotes).map(|found| {
            found.quotes.into_iter().map(|quote| json!({ "path": quote.path, "text": quote.text, "uri": quote.uri })).collect::<Value>()
        })),
        "unread-sources" => {
            told(sdk::read::unread_sources().map(|list| list.sources.into_iter().map(|unread| unread.path).collect::<Value>()))
        }
        "overview" => told(sdk::read::overview("")),
        "guidance" => sdk::read::guidance().into(),
        "search-with-context" => {
            let found = sdk::read::search_with_context(
                text(args, 0),
                args.get(2).and_then(Value::as_str),
                args[1].as_u64()? as u32,
            );
            let passage = |passage: sdk::read::Passage| json!([passage.before, passage.hit.text, passage.after]);
            told(found.map(|found| found.passages.into_iter().map(passage).collect::<Value>()))
        }
        "log" => {
            let commit = |commit: sdk::read::Commit| json!({ "id": commit.id, "paths": commit.paths });
            told(
                sdk::read::log(args.first().and_then(Value::as_str), None)
                    .map(|page| page.commits.into_iter().map(commit).collect::<Value>()),
            )
        }
        "show" => told(sdk::read::show(text(args, 0), args.get(1).and_then(Value::as_str), None).map(excerpt)),
        "list" => told(sdk::all_files(text(args, 0))),
        "search" => {
            told(sdk::read::search(text(args, 0), None).map(|found| found.hits.iter().map(hit).collect::<Value>()))
        }
        "open-evidence" => told(sdk::read::open(text(args, 0), None).map(excerpt)),
        _ => return None,
    })
}

pub fn write(name: &str, args: &[Value]) -> Option<Value> {
    Some(told(match name {
        "write" => sdk::write::write_file(text(args, 0), text(args, 1).as_bytes()),
        "replace" => sdk::write::replace(text(args, 0), text(args, 1), text(args, 2)),
        "write-text" => sdk::write::write_text(text(args, 0), text(args, 1)),
        "set-executable" => sdk::write::set_executable(text(args, 0), args[1] == true),
        "replace-all" => {
            let files = sdk::write::replace_all(text(args, 0), text(args, 1), text(args, 2), args.len() > 3);
            return Some(told(
                files.map(|files| files.into_iter().map(|file| (file.path, file.count)).collect::<Value>()),
            ));
        }
        "rename" => sdk::write::rename(text(args, 0), text(args, 1)),
        "remove" => sdk::write::remove(text(args, 0)),
        _ => return None,
    }))
}

pub fn exec(name: &str, args: &[Value]) -> Option<Value> {
    (name == "exec").then(|| told(sdk::exec::exec(text(args, 0), &texts(args.get(1))).map(output)))
}

pub fn eval(name: &str, _: &[Value]) -> Option<Value> {
    let check = |check: sdk::eval::Check| json!({ "passed": check.passed, "detail": parse(&check.detail), "output": output(check.output) });
    let file = |file: sdk::eval::ChangedFile| {
        let lines = file.hunks.iter().flat_map(|hunk| &hunk.lines);
        let lines: Value = lines.map(|line| json!([line.old_number, line.new_number, line.text])).collect();
        json!({ "old": file.old_path, "new": file.new_path, "lines": lines })
    };
    Some(match name {
        "diff" => told(sdk::eval::diff()),
        "hunks" => told(sdk::eval::hunks().map(|files| files.into_iter().map(file).collect::<Value>())),
        "touch-points" => told(sdk::eval::touch_points().map(|points| parse(&points))),
        "run-checks" => told(sdk::eval::run_checks().map(|checks| checks.into_iter().map(check).collect::<Value>())),
        _ => return None,
    })
}

pub fn verdict(name: &str, args: &[Value]) -> Option<Value> {
    Some(told(match name {
        "comment" => sdk::verdict::comment(text(args, 0), args[1].as_u64()? as u32, text(args, 2), args.len() > 3),
        "approve" => sdk::verdict::approve("it looks fine"),
        "reject" => sdk::verdict::reject(text(args, 0), text(args, 1), text(args, 2)),
        _ => return None,
    }))
}

pub fn merge(name: &str, args: &[Value]) -> Option<Value> {
    let landing = |landing| match landing {
        sdk::merge::Landing::Landed(commit) => json!({ "landed": commit }),
        sdk::merge::Landing::Refused(refusal) => json!({ "refused": refusal.check, "detail": parse(&refusal.detail) }),
    };
    match name {
        "land" => Some(told(sdk::merge::land(text(args, 0)).map(landing))),
        // Orders each change, and sees it through as the built-in leads do.
        "shepherd" => {
            let mut shepherd = sdk::Shepherd::new("review", args.get(1).and_then(Value::as_u64).unwrap_or(3) as u32);
            for given in args[0].as_array()? {
                shepherd.follow(&sdk::delegate::assign(&order(given)).ok()?, given.text("job"));
            }
            Some(std::iter::from_fn(|| shepherd.settle()).map(|settled| format!("{settled:?}")).collect())
        }
        _ => None,
    }
}

pub fn deploy(name: &str, args: &[Value]) -> Option<Value> {
    (name == "deploy").then(|| told(sdk::deploy::deploy(text(args, 0)).map(output)))
}

fn order(given: &Value) -> Order {
    let input = given
        .get("script")
        .map_or_else(|| given.get("input").cloned().unwrap_or(json!({})), |script| json!({ "script": script }));
    let [items, paths, constraints, after] =
        ["items", "paths", "constraints", "after"].map(|key| texts(given.get(key)));
    let (budget, subject) = (
        Budget { seconds: given["seconds"].as_u64(), tokens: given["tokens"].as_u64() },
        given["subject"].as_str().map(str::to_owned),
    );
    let order = Order::new(given.text("job"), given["goal"].as_str().unwrap_or("Do as the script says"))
        .input(&input)
        .options(&given["options"]);
    Order { items, paths, constraints, after, budget, subject, ..order }
}

fn news(news: News) -> Value {
    let News::Report(report) = news else {
        return format!("{news:?}").trim_start_matches("News::").to_lowercase().into();
    };
    let mut told = match report.outcome {
        Ok(delivery) => {
            json!({ "status": "achieved", "output": parse(&delivery.output), "review": delivery.review.map(|review| parse(&review.detail)) })
        }
        Err(Failure::Failed(reason)) => json!({ "status": "failed", "reason": reason }),
        Err(Failure::Impossible(reason)) => json!({ "status": "impossible", "reason": reason }),
        Err(Failure::Irrelevant(reason)) => json!({ "status": "irrelevant", "reason": reason }),
        Err(Failure::AlreadyDone(reason)) => json!({ "status": "already-done", "reason": reason }),
    };
    (told["task"], told["detail"]) = (report.task.into(), parse(&report.detail));
    told
}

pub fn delegate(name: &str, args: &[Value]) -> Option<Value> {
    let reports = || {
        std::iter::repeat_with(|| news(sdk::delegate::wait(None)))
            .take_while(|news| news != "idle")
            .filter(Value::is_object)
    };
    let report_of = |task: String| reports().find(|report| report["task"] == task).unwrap_or_default();
    Some(match name {
        "assign" => told(sdk::delegate::assign(&order(&args[0]))),
        "split" => told(sdk::delegate::split(&args[0].as_array()?.iter().map(order).collect::<Vec<_>>())),
        "cancel" => told(sdk::delegate::cancel(text(args, 0), "no longer wanted")),
        "wait" => news(sdk::delegate::wait(args.first().and_then(Value::as_u64))),
        "wait-all" => reports().collect(),
        "order" => told(sdk::delegate::assign(&order(&args[0])).map(report_of)),
        "revise" => told(sdk::delegate::revise(text(args, 0), "try again").map(report_of)),
        _ => return None,
    })
}

/// `mail`, `board` and `escalate`.
pub fn talk(name: &str, args: &[Value]) -> Option<Value> {
    let envelope = |mail: sdk::mail::Envelope| {
        let kind = format!("{:?}", mail.kind).trim_start_matches("Kind::").to_lowercase();
        json!({ "id": mail.id, "sender": mail.sender, "kind": kind, "topic": mail.topic, "payload": parse(&mail.payload), "reply_to": mail.reply_to })
    };
    let ruling =
        |ruling: sdk::escalate::Ruling| json!({ "by": ruling.by, "choice": ruling.choice, "reason": ruling.reason });
    Some(match name {
        "request" => told(sdk::mail::request(text(args, 0), text(args, 1), &args[2].to_string())),
        "respond" => told(sdk::mail::respond(text(args, 0), &args[1].to_string())),
        "broadcast" => told(sdk::mail::broadcast(text(args, 0), &args[1].to_string())),
        "receive" => told(sdk::mail::receive(args.first().and_then(Value::as_u64)).map(|mail| mail.map(envelope))),
        "plan" => parse(&sdk::board::plan()),
        "claim" => told(sdk::board::claim(text(args, 0))),
        "escalate" => told(
            sdk::escalate::escalate(text(args, 0), text(args, 1), &texts(args.get(2)), &texts(args.get(3))).map(ruling),
        ),
        _ => return None,
    })
}

pub fn model(name: &str, args: &[Value]) -> Option<Value> {
    match name {
        "chat" => Some(chat(args)),
        "hold-chat" => Some(told(hold_chat(args[0].as_u64()?))),
        "converse" => Some(told(converse(&args[0], &texts(args.get(1))))),
        _ => None,
    }
}

/// Starts the host's loop with a brief that the puppet makes up, and then makes each of `calls` on it, in any order.
fn converse(standard_tools: &Value, calls: &[String]) -> Result<Value, Error> {
    let empty = || "{}".to_owned();
    let brief = sdk::bindings::remit::role::types::Brief {
        id: "t1".into(),
        job: "code".into(),
        creditor: None,
        subject: Some("t1".into()),
        goal: "Do what you like".into(),
        input: empty(),
        items: Vec::new(),
        paths: vec!["**".into()],
        constraints: Vec::new(),
        returns: empty(),
        budget: Budget { seconds: None, tokens: None },
        config: empty(),
        context: empty(),
    };
    let setup = sdk::model::Setup {
        prompt: "You are the puppet.".into(),
        background: Vec::new(),
        sections: Vec::new(),
        standard_tools: standard_tools.is_array().then(|| texts(Some(standard_tools))),
        own_tools: vec![sdk::model::Tool {
            name: "own".into(),
            about: "The role runs it.".into(),
            parameters: sdk::toolkit::fields(&[]).to_string(),
        }],
        options: empty(),
    };
    let conversation = sdk::model::Conversation::start(&brief, &setup)?;
    let step = |step| match step {
        sdk::model::Step::OwnCall(_) => "own-call",
        sdk::model::Step::BetweenTurns(_) => "between-turns",
        sdk::model::Step::Ended(_) => "ended",
    };
    let call = |name: &String| match name.as_str() {
        "next" => told(conversation.next().map(step)),
        "answer" => told(conversation.answer("an answer", false)),
        text => told(conversation.say(text)),
    };
    Ok(calls.iter().map(call).collect())
}

/// Starts a chat with this many tools, and never lets go of it.
fn hold_chat(tools: u64) -> Result<(), Error> {
    let tool = |number| sdk::model::Tool {
        name: format!("tool{number}"),
        about: String::new(),
        parameters: sdk::toolkit::fields(&[]).to_string(),
    };
    sdk::model::Chat::start("Be brief.", &(0..tools).map(tool).collect::<Vec<_>>(), "{}").map(std::mem::forget)
}

/// One chat, with one turn for each argument.
fn chat(args: &[Value]) -> Value {
    let chat = sdk::model::Chat::start("Be brief.", &[], "{}");
    let say = |chat: &sdk::model::Chat, index| {
        told(chat.send(&sdk::model::Turn::Say(text(args, index).to_owned())).map(|reply| reply.text))
    };
    told(chat.map(|chat| (0..args.len()).map(|index| say(&chat, index)).collect::<Value>()))
}

pub fn fetch(name: &str, args: &[Value]) -> Option<Value> {
    let page = |page: sdk::fetch::Page| json!({ "status": page.status, "text": String::from_utf8_lossy(&page.body), "uri": page.uri });
    (name == "fetch").then(|| told(sdk::fetch::get(text(args, 0)).map(page)))
}

pub fn mcp(name: &str, args: &[Value]) -> Option<Value> {
    let answer = |answer: sdk::mcp::Answer| json!({ "content": parse(&answer.content), "is_error": answer.is_error });
    Some(match name {
        "mcp-tools" => sdk::mcp::tools().into_iter().map(|tool| tool.name).collect(),
        "mcp" => told(sdk::mcp::call(text(args, 0), &args[1].to_string()).map(answer)),
        _ => return None,
    })
}
