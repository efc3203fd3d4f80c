//! `remit role new`: generates a project that builds and passes its tests without any edits.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use remit_core::team::TeamFile;
use remit_core::types::{Evidence, Tool, json, problem};
use remit_runtime::setup::team_files;
use serde_json::{Value, json};

use super::project::{FILE_NAME, is_builtin_team, job_schemas};
use super::sdk::{sdk_file, sdk_files, write_if_changed};
use super::{FORMAT, Job, Lang, Like, Project, job_types};

/// What differs between the projects for two jobs.
struct Plan {
    /// The lines of `role.toml` that name the job.
    job_keys: String,
    tools: Vec<Tool>,
    /// The template of the source file, unless a model drives the role.
    template: &'static str,
    prompt: String,
    first_case: String,
    needs_evidence: bool,
}

/// A project that has just been generated.
pub struct Scaffolded {
    /// The role's source file.
    pub source: PathBuf,
    /// Whether the job must return evidence. A sample can't have any, so the first case fails until the role is written.
    pub needs_evidence: bool,
}

/// Generates a project in `folder`.
pub fn scaffold(folder: &Path, lang: Lang, job: &Job, with_model: bool) -> Result<Scaffolded> {
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(problem(format!("`{}` is not empty", folder.display()), "name a new folder"));
    }
    let Plan { job_keys, tools, template, prompt, first_case, needs_evidence } = match job {
        Job::Like(like) => plan_like(*like, with_model)?,
        Job::Own { name, team } => plan_own_job(folder, name, team, with_model)?,
    };
    let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
    let comment = "# The only tools that the role can call. A team must grant each of them.";
    let role_file =
        format!("format = {FORMAT}\nlang = {}\n{job_keys}\n\n{comment}\ntools = {names:?}\n", json::value(lang));
    write_if_changed(&folder.join(FILE_NAME), role_file)?;
    write_if_changed(&folder.join(".gitignore"), ".remit/\nnode_modules/\ntarget/\n__pycache__/\n*.wasm\n")?;
    write_if_changed(&folder.join("cases/first.toml"), first_case)?;
    if with_model {
        write_if_changed(&folder.join("prompt.md"), prompt)?;
    }

    // Every role gets the templates that end in `.in`. The others are alternatives for its source file.
    let features: BTreeSet<_> = names.into_iter().chain(matches!(job, Job::Own { .. }).then_some("job")).collect();
    let templates = format!("{}/template/", lang.sdk_folder());
    for (name, content) in sdk_files(&templates)? {
        if let Some(name) = name.strip_suffix(".in") {
            write_if_changed(&folder.join(name), lines_with(content, &features))?;
        }
    }
    let extension = lang.extension();
    let template = sdk_file(&format!("{templates}{}.{extension}", if with_model { "model" } else { template }))?;
    let source = folder.join(format!("role.{extension}"));
    write_if_changed(&source, lines_with(template, &features))?;
    Project::read(folder)?.write_support_files()?;
    Ok(Scaffolded { source, needs_evidence })
}

fn plan_like(like: Like, with_model: bool) -> Result<Plan> {
    if with_model && like == Like::Lead {
        return Err(problem("`--with-model` has no template for a lead", "start from a researcher, coder or verifier"));
    }
    let role = like.role();
    let prompt = format!("prompts/{}.md", if like == Like::Verifier { "reviewer" } else { role });
    Ok(Plan {
        job_keys: format!("like = \"{role}\""),
        tools: like.tools().iter().copied().chain(with_model.then_some(Tool::Model)).collect(),
        template: role,
        prompt: if with_model { sdk_file(&prompt)?.to_owned() } else { String::new() },
        first_case: sdk_files(&format!("cases/{role}/"))?.iter().take(1).map(|(_, case)| *case).collect(),
        needs_evidence: false,
    })
}

fn plan_own_job(folder: &Path, job: &str, team: &str, with_model: bool) -> Result<Plan> {
    let file = team_files::named(team)?;
    let (takes, returns) = job_schemas(&file, job)?;
    let (role, tools) = seat_for(&file, job)?;
    if with_model && !tools.contains(&Tool::Model) {
        let message = format!("`--with-model` needs a model, and the role `{role}` is not granted one");
        return Err(file.error_at(&["roles", &role, "tools"], message, "add `model = true` to its tools"));
    }
    let team = if is_builtin_team(team) { team.to_owned() } else { path_from(folder, Path::new(team))? };

    let mut case = json!({ "input": citing_readme(job_types::sample(&takes)), "expect": { "status": "achieved" } });
    let output = job_types::sample(&returns);
    let needs_evidence = json::strings(&output).iter().any(|text| text.starts_with(Evidence::SCHEME));
    if with_model {
        let arguments = if returns == json!({}) { json!({ "summary": "Done." }) } else { output };
        case["replies"] = json!([{ "calls": [{ "name": "deliver", "arguments": arguments }] }]);
    }
    case["files"] = json!({ "README.md": "A sample repository.\n" });
    // TOML has no null, so a sample that needs one is left for the author to write.
    let tables = toml::to_string(&case).unwrap_or_default();
    Ok(Plan {
        job_keys: format!("job = {}\nteam = {}", json!(job), json!(team)),
        tools,
        template: "job",
        prompt: format!("You do the job `{job}` for a team. Use your tools to find out what you need, then deliver.\n"),
        first_case: format!("format = {FORMAT}\ngoal = \"Try the role\"\n\n{tables}"),
        needs_evidence,
    })
}

/// The first role that does a job, and the tools that it is granted.
fn seat_for(file: &TeamFile, job: &str) -> Result<(String, Vec<Tool>)> {
    let Some((name, role)) = file.spec.roles.iter().find(|(_, role)| role.job.as_deref() == Some(job)) else {
        let hint =
            format!("add a [roles.NAME] with `job = \"{job}\"`, its tools, and a `component` that need not exist yet");
        return Err(file.error_at(&["jobs", job], format!("no role does the job `{job}`"), hint));
    };
    let is_granted = |tool: &Tool| role.tools.as_ref().is_some_and(|tools| tools.grants(*tool));
    Ok((name.clone(), Tool::ALL.iter().copied().filter(is_granted).collect()))
}

/// Makes each piece of evidence in a sample input cite the first case's only file.
fn citing_readme(sample: Value) -> Value {
    match sample {
        Value::String(text) if text.starts_with(Evidence::SCHEME) => "evidence-of:README.md".into(),
        Value::Array(values) => values.into_iter().map(citing_readme).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, citing_readme(value))).collect(),
        other => other,
    }
}

/// The relative path that leads from a new folder to a file.
fn path_from(folder: &Path, file: &Path) -> Result<String> {
    std::fs::create_dir_all(folder)?;
    let (folder, file) = (folder.canonicalize()?, file.canonicalize()?);
    let shared = folder.components().zip(file.components()).take_while(|(one, other)| one == other).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    Ok(up.chain(file.components().skip(shared)).collect::<PathBuf>().display().to_string())
}

/// Fits a template to one role. A line that ends in a comment like `// with: exec` is kept only if the role has that
/// feature, which is a tool or `job`.
fn lines_with(template: &str, features: &BTreeSet<&str>) -> String {
    let keep = |line: &'_ str| match line.split_once(" // with: ").or_else(|| line.split_once(" # with: ")) {
        Some((code, feature)) => features.contains(feature).then(|| format!("{code}\n")),
        None => Some(format!("{line}\n")),
    };
    template.lines().filter_map(keep).collect()
}
