//! Every reason for which the host refuses a role's call. All of the wording is in this file.

use super::path::PathProblem;
use super::text::{clip, head_and_tail, list, size, strings};
use super::{Item, Money, RepoPath, TaskId, Tool};
use crate::ledger::Review;

/// A tool call that the host won't carry out. The role gets it as a [`ToolError`](super::ToolError), and can go on.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    // Values that a role supplies.
    #[error("the path `{}` {problem}", clip(.path, 200))]
    BadPath { path: String, problem: PathProblem },
    #[error("{problem}")]
    BadPattern { problem: String },
    #[error("an item's name is 1 to 512 bytes of plain text, unlike {:?}", clip(.name, 60))]
    BadItemName { name: String },
    #[error("{what} is {bytes} bytes, and the limit is 8 MiB")]
    JsonTooLarge { what: String, bytes: usize },
    #[error("{what} is nested more than {limit} deep")]
    JsonTooDeep { what: String, limit: usize },
    #[error("{what} is not JSON: {error}")]
    NotJson { what: String, error: String },
    #[error(
        "{what} is too long or nests too deep for its schema, whose alternatives would take too many steps to try: shorten it, or nest it less"
    )]
    TooDeepForSchema { what: String },
    #[error("{what} has the wrong shape: {}", joined(.errors))]
    WrongShape { what: String, errors: Vec<ShapeError> },
    #[error("the host never served the evidence `{}`; cite a uri exactly as a tool gave it", clip(.uri, 200))]
    UnknownEvidence { uri: String },

    // Ordering tasks.
    #[error("there is no task `{}`", clip(.name, 60))]
    NoSuchTask { name: String },
    #[error("{task} was not ordered by {caller} or by a task below it")]
    NotOwnTask { task: TaskId, caller: TaskId },
    #[error("this role may not order the job `{}`; its `delegate` grant has {}", clip(.job, 80), list(.granted))]
    JobNotGranted { job: String, granted: Vec<String> },
    #[error("tasks may be {limit} deep (`limits.depth`)")]
    TasksTooDeep { limit: usize },
    #[error("a run may have {limit} tasks (`limits.tasks`)")]
    TooManyTasks { limit: usize },
    #[error("a goal and its constraints may come to 1 MiB")]
    GoalTooLarge,
    #[error("the order's options: {error}")]
    BadOrderOptions { error: String },
    #[error("order #{number}: {refusal}")]
    InSplit { number: usize, refusal: Box<Refusal> },
    #[error("`{}` names no earlier order of this split; the first is `#1`", clip(.name, 20))]
    NoSuchSibling { name: String },
    #[error("the orders of one split may name {limit} paths to write")]
    TooManyWritePaths { limit: usize },
    #[error("orders #{earlier} and #{later} may write the same paths ({}); give each its own, or put one after the other", list(.patterns))]
    OverlappingWriters { earlier: usize, later: usize, patterns: [String; 2] },
    #[error("only the task that ordered {task} may revise it")]
    NotOwnToRevise { task: TaskId },
    #[error("{task} is still open, has landed or is landing, so it can't be revised")]
    CannotRevise { task: TaskId },
    #[error("{task} was already revised as {newer}")]
    AlreadyRevised { task: TaskId, newer: TaskId },
    #[error("{task} has already ended")]
    AlreadyEnded { task: TaskId },
    #[error("the token budget is spent: {left} are left, and the next call needs {needed}")]
    OutOfTokens { left: u64, needed: u64 },
    #[error("the budget in money is spent: {left} is left, and the next call needs {needed}")]
    OutOfMoney { left: Money, needed: Money },

    // Items.
    #[error("the orders don't divide the items; {}", joined(.problems))]
    ItemsNotDivided { problems: Vec<BadItems> },
    #[error("the output doesn't cover the task's items; {}", joined(.problems))]
    ItemsNotCovered { problems: Vec<BadItems> },
    #[error("the output needs an `items` object with a key for each of {}", list(.items))]
    NoItemsInOutput { items: Vec<Item> },
    #[error("a run may have 100,000 items")]
    TooManyItems,
    #[error("a survey may have {limit} fields")]
    TooManyFields { limit: usize },
    #[error("the field {:?} is blank, is over 512 bytes, or is given twice", clip(.name, 80))]
    BadField { name: String },
    #[error("ask for at most {limit} quotes, with a name and a question of at most 1 MiB")]
    TooManyQuotes { limit: u32 },
    #[error("only a survey has fields")]
    FieldsWithoutSurvey,
    #[error("the fields were fixed as {} before any item was handed out, and can't change", list(.fields))]
    FieldsAreFixed { fields: Vec<Item> },
    #[error("the result for `{item}` needs a `gap`, or `findings` whose keys are all among the fields: {}", strings(.fields).join(", "))]
    NotByFields { item: Item, fields: Vec<Item> },
    #[error(
        "for `{item}`, the quote {:?} is not in {place}; copy one unbroken run of words from the source that you cite",
        clip(.quote, 200)
    )]
    QuoteNotInSource { item: String, quote: String, place: String },
    #[error(
        "for `{item}`, the value {:?} is not in {place}; add a `quote` with the words there that show it",
        clip(.value, 200)
    )]
    QuoteNeeded { item: String, value: String, place: String },
    #[error("for `{item}`, a quote or a finding has no `evidence`; cite the source that it is from")]
    QuoteWithoutEvidence { item: String },

    // Verdicts and questions.
    #[error("this task has no subject to judge")]
    NoSubject,
    #[error("this task has no change to judge")]
    NoChangeToJudge,
    #[error("{subject} has delivered nothing to judge")]
    NothingDelivered { subject: TaskId },
    #[error("`{role}` held {held}, so it can't judge {subject}: nobody approves work that they did or ordered")]
    OwnWork { role: String, held: TaskId, subject: TaskId },
    #[error("`{role}` may not read `{path}`, which {subject} changed")]
    CannotReadChange { role: String, path: String, subject: TaskId },
    #[error("this task has already given its verdict")]
    SecondVerdict,
    #[error("a rejection says which check fails and what would settle it")]
    EmptyRejection,
    #[error("a verdict may have {limit} comments; put the rest in its reason")]
    TooManyComments { limit: usize },
    #[error("a comment needs a text, of at most {limit} bytes")]
    BadCommentText { limit: usize },
    #[error("a comment can't be on line {line} of `{path}`, whose lines are 1 to {total}")]
    NoLineToCommentOn { path: RepoPath, line: u32, total: usize },
    #[error("{subject} has already landed")]
    AlreadyLanded { subject: TaskId },
    #[error("{subject} has already landed or is landing")]
    AlreadyLanding { subject: TaskId },
    #[error(
        "`{}` rejected this very delivery in {}, and only a person lifts a rejection: revise it, or order a review with the option `appeal`",
        .review.role, .review.task
    )]
    Rejected { review: Box<Review> },
    #[error("an appeal needs the rejected task as its subject")]
    AppealWithoutSubject,
    #[error("no rejection of {subject} stands, so there is nothing to appeal")]
    NothingToAppeal { subject: TaskId },
    #[error("the team has no decision `{}`; it has {}", clip(.decision, 80), list(.known))]
    NoSuchDecision { decision: String, known: Vec<String> },
    #[error("a question has at most 20,000 bytes, 20 choices of 200 bytes, and 100 pieces of evidence")]
    QuestionTooLarge,
    #[error("the diff is over 4 MiB; open its `diff_uri` by lines, or reject it")]
    DiffTooLarge,
    #[error("the change conflicts with what has landed, in {}", list(.paths))]
    MergeConflict { paths: Vec<String> },
    #[error("the rest of the team is not there when a change is judged again")]
    NoTeamInRejudge,

    // Mail.
    #[error("this role's `mail` grant has no route to {to}{}", .role.as_ref().map_or_else(String::new, |role| format!(" (`{role}`)")))]
    NoRoute { to: TaskId, role: Option<String> },
    #[error("nobody has the address `{}`; the open tasks are {}", clip(.to, 80), list(.open))]
    NoSuchAddress { to: String, open: Vec<String> },
    #[error("`{to}` has several open tasks; write to one of {}", list(.tasks))]
    AmbiguousAddress { to: String, tasks: Vec<TaskId> },
    #[error("the team has no topic `{}`; its [topics] are {}", clip(.topic, 80), list(.known))]
    NoSuchTopic { topic: String, known: Vec<String> },
    #[error("the request `{}` was not put to {task}", clip(.request, 40))]
    NotOwnRequest { request: String, task: TaskId },
    #[error("no request `{}` is open: it is unknown, answered, or its sender has gone", clip(.request, 40))]
    NoSuchRequest { request: String },
    #[error("it sent more than {limit} envelopes (`limits.envelopes`)")]
    TooManyEnvelopes { limit: usize },
    #[error("no mail will come: `{by}` broke a deadlock")]
    DeadlockBroken { by: String },

    // Files.
    #[error("`{path}` is outside the `read` grant under [roles.{role}.tools]")]
    ReadNotGranted { path: RepoPath, role: String },
    #[error("`{path}` is outside the `write` grant under [roles.{role}.tools]")]
    WriteNotGranted { path: RepoPath, role: String },
    #[error("`{path}` is outside what the policy allows this role, at {place}")]
    OutsidePolicy { path: RepoPath, place: String },
    #[error("`{path}` is outside this task's paths: {}", list(.patterns))]
    OutsideTaskPaths { path: RepoPath, patterns: Vec<String> },
    #[error("`{path}` is a link to a path that this role may not read")]
    LinkToUnreadable { path: RepoPath },
    #[error(
        "`{path}` goes through a link that points out of the repository, or in a circle, or through more than 16 links"
    )]
    BadLink { path: RepoPath },
    #[error("this role may not read the source of `{place}`")]
    EvidenceNotReadable { place: String },
    #[error("there is no file `{path}`")]
    NoSuchFile { path: RepoPath },
    #[error("`{path}` is a folder or a submodule, not a file")]
    NotAFile { path: RepoPath },
    #[error("`{path}` is a file or a submodule, so nothing can be written below it")]
    NotAFolder { path: String },
    #[error("`{path}` already exists")]
    FileExists { path: RepoPath },
    #[error("git allows no file or folder called `{}`", clip(.name, 200))]
    NameRefusedByGit { name: String },
    #[error("a name in a path may be {limit} bytes")]
    NameTooLong { limit: usize },
    #[error("the file is {bytes} bytes, and the limit is {}", size(*.limit as u64))]
    FileTooLargeToRead { bytes: usize, limit: usize },
    #[error("a file may be {}", size(*.limit as u64))]
    FileTooLargeToWrite { limit: usize },
    #[error("those lines aren't there: it has lines 1 to {total}")]
    NoSuchLines { total: u32 },
    #[error("a regular expression may be {limit} bytes")]
    RegexTooLong { limit: usize },
    #[error("not a usable regular expression: {}", head_and_tail(.error, 500))]
    BadRegex { error: String },
    #[error("the text to replace is empty; `write-file` writes a whole file")]
    EmptyOldText,
    #[error("the text to replace is not in the file; it must match exactly, spaces too")]
    OldTextNotFound,
    #[error(
        "the text to replace is at lines {}; give more of its surroundings, or replace all of them",
        .lines.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
    )]
    OldTextAmbiguous { lines: Vec<usize> },
    #[error("no file that `{}` matches has the text to replace", clip(.glob, 200))]
    OldTextInNoFile { glob: String },
    #[error(
        "`{path}` is neither UTF-8 nor UTF-16, so an edit to it must be in ASCII; replace only the text around the \
         other characters, or remove the file and write it again as UTF-8"
    )]
    UnknownEncoding { path: String },
    #[error("a search may show {limit} lines on each side of a match")]
    TooMuchContext { limit: u32 },
    #[error("this role's `read` grant under [roles.{role}.tools] doesn't have `history = true`")]
    HistoryNotGranted { role: String },
    #[error("`{}` is not a commit that led to this run's base; give an id from the log", clip(.name, 100))]
    NoSuchCommit { name: String },
    #[error("this clone of the repository lacks that part of its history")]
    HistoryMissing,

    // Commands, and calls that act outside the host.
    #[error("`{}` is not in the `exec` grant under [roles.{role}.tools], which has {}", clip(.name, 80), list(.granted))]
    CommandNotGranted { name: String, role: String, granted: Vec<String> },
    #[error("`{name}` takes no arguments; `args = true` under [commands.{name}] would allow them")]
    ArgumentsNotAllowed { name: String },
    #[error("a command takes at most 256 arguments, of 64 KiB in all, with no NUL")]
    ArgumentsTooLarge,
    #[error("it was not run, as it needs consent to the edits to its inputs, and {reason}")]
    InputsNotAllowed { reason: Box<super::Reason> },
    #[error("`{}` is not in the `deploy` grant under [roles.{role}.tools]", clip(.name, 80))]
    DeployNotGranted { name: String, role: String },
    #[error("nothing has landed, so there is nothing to deploy")]
    NothingToDeploy,
    #[error("the head is not green: {reason}")]
    HeadNotGreen { reason: Box<super::Reason> },
    #[error("{}", format!("`{by}` did not allow it. {reason}").trim_end())]
    NotAllowed { by: String, reason: String },
    #[error("{}", format!("the host stopped during this call, and a person chose not to repeat it. {reason}").trim_end())]
    NotRepeated { reason: String },
    #[error("`{}` is not in this role's `mcp` grant, which has {}", clip(.name, 200), list(.granted))]
    McpToolNotGranted { name: String, granted: Vec<String> },
    #[error("the arguments are not an object")]
    McpArgumentsNotAnObject,
    #[error("`{name}` needs a ruling, so its arguments may have only {limit} bytes")]
    McpArgumentsTooLarge { name: String, limit: usize },
    #[error("the MCP server did not answer in time, and may still have acted")]
    McpTimedOut,
    #[error("{}", clip(.error, 2000))]
    McpFailed { error: String },

    // Web pages.
    #[error("`{}` is not a URL of at most {limit} bytes", clip(.url, 100))]
    BadUrl { url: String, limit: usize },
    #[error("`{}` is not in this role's `fetch` grant, which has {}", clip(.origin, 200), list(.granted))]
    OriginNotGranted { origin: String, granted: Vec<String> },
    #[error("`{host}` leads to the private address {address}, which a `fetch` grant must name itself")]
    PrivateAddress { host: String, address: std::net::IpAddr },
    #[error("can't find `{host}`: {error}")]
    UnknownHost { host: String, error: String },
    #[error("can't fetch it: {error}")]
    FetchFailed { error: String },
    #[error("the page is over 8 MiB")]
    PageTooLarge,
    #[error("it redirects more than {limit} times")]
    TooManyRedirects { limit: usize },

    // Models.
    #[error("a chat may have {limit} tools")]
    TooManyChatTools { limit: usize },
    #[error(
        "the tool `{}` needs a name of its own, of 1 to 64 letters, digits, `_` and `-`, and a schema of type `object`",
        clip(.name, 80)
    )]
    BadChatTool { name: String },
    #[error("there is no standard tool `{}`; docs/sdk/common.md lists them", clip(.name, 80))]
    NoSuchStandardTool { name: String },
    #[error("a model can't be offered `{}`, because its role's component doesn't import `{interface}`", clip(.name, 80))]
    ToolNotImported { name: String, interface: Tool },
    #[error("the conversation has ended; start another")]
    ConversationEnded,
    #[error("the model's last call has no result yet; give one with `answer`")]
    CallNotAnswered,
    #[error("no call of the model is waiting for an answer; call `next`")]
    NoCallToAnswer,
    #[error("{origin} refused the request: {error}")]
    ModelRefused { origin: String, error: String },
    #[error(
        "the server read only {tokens} tokens and silently dropped the rest of the brief; give the model a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
    )]
    BriefCutByServer { tokens: u64 },
    #[error("the model refused to answer: {}", clip(.reason, 500))]
    ModelDeclined { reason: String },
    #[error("the brief alone doesn't fit the model's context; give the model a larger one")]
    BriefTooLong,

    // An outside agent's calls to its model.
    #[error("an agent may only send `POST {route}`, and not `{asked}`")]
    AgentRouteNotAllowed { asked: String, route: String },
    #[error("a request may be {}", size(*.limit as u64))]
    AgentRequestTooLarge { limit: usize },
    #[error(
        "`{place}` has something of the type `{kind}`, and an agent may send only inline content and tools that it runs itself"
    )]
    AgentContentNotAllowed { place: String, kind: String },
}

fn joined(parts: &[impl ToString]) -> String {
    parts.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

/// One place where a value breaks its schema.
#[derive(Clone, Debug, thiserror::Error)]
#[error("at {}: {message}", if .path.is_empty() { "its top" } else { .path })]
pub struct ShapeError {
    /// A JSON pointer.
    pub path: String,
    pub message: String,
}

/// Items that all have the same problem.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}: {}", list(.items))]
pub struct BadItems {
    pub problem: ItemProblem,
    pub items: Vec<Item>,
}

/// What is wrong with an item in a split, or in a task's output.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum ItemProblem {
    #[error("given more than once")]
    Repeated,
    #[error("given to nobody")]
    Unassigned,
    #[error("not the caller's to give, or done already")]
    Unavailable,
    #[error("missing")]
    Missing,
    #[error("not this task's")]
    Extra,
    #[error("handed to another task, whose result or gap stands (pass it on, or give null)")]
    Delegated,
}
