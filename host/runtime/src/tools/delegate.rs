//! `delegate`: orders tasks, and waits for reports of how they ended.

use remit_core::contract::{JobDescription, Jobs};
use remit_core::ledger::{Budget, News, Order, Report, Request, Review, Verdict};
use remit_core::types::{Refusal, TaskId, Tool, json, text};

use super::bindings::wit::delegate;
use super::context::AgentContext;
use super::{Agent, Reply};

impl delegate::Host for Agent {
    async fn jobs(&mut self) -> wasmtime::Result<String> {
        let context = &*self.context()?;
        let work = async { Ok(json::value(context.describe_jobs()).to_string()) };
        Ok(context.call("delegate.jobs", "", (), work).await??)
    }

    async fn assign(&mut self, order: delegate::Order) -> Reply<String> {
        let request = parse_order(order).map(|order| Request::Assign { order });
        let task = self.context()?.ask_ledger_or_refuse::<TaskId>("delegate.assign", request).await?;
        Ok(task.map(|id| id.to_string()))
    }

    async fn split(&mut self, orders: Vec<delegate::Order>) -> Reply<Vec<String>> {
        let orders: Result<_, _> = orders.into_iter().map(parse_order).collect();
        let request = orders.map(|orders| Request::Split { orders });
        let tasks = self.context()?.ask_ledger_or_refuse::<Vec<TaskId>>("delegate.split", request).await?;
        Ok(tasks.map(text::strings))
    }

    async fn revise(&mut self, task: String, note: String) -> Reply<String> {
        let revision = self.context()?.ask_ledger::<TaskId>(Request::Revise { task, note }).await?;
        Ok(revision.map(|id| id.to_string()).map_err(Into::into))
    }

    async fn wait(&mut self, timeout: Option<u64>) -> wasmtime::Result<delegate::News> {
        Ok(match self.context()?.ask_ledger(Request::Wait { timeout }).await?? {
            News::Report(report) => delegate::News::Report(to_wit_report(*report)),
            News::Mail => delegate::News::Mail,
            News::Timeout => delegate::News::Timeout,
            News::Idle => delegate::News::Idle,
        })
    }

    async fn cancel(&mut self, task: String, reason: String) -> Reply<()> {
        Ok(self.context()?.ask_ledger(Request::Cancel { task, reason }).await?.map_err(Into::into))
    }
}

impl AgentContext {
    /// Describes the jobs that the role may order. A job's tools are those that any role which does it holds.
    fn describe_jobs(&self) -> Jobs {
        let team = &self.run.team;
        let granted = team.jobs.iter().filter(|(name, _)| self.grant.delegate.allows(name));
        let descriptions = granted.map(|(name, job)| {
            let is_held = |tool: &Tool| team.roles_for(name).any(|(_, role)| role.grant.holds(*tool));
            let description = JobDescription {
                takes: job.takes.source.clone(),
                returns: job.returns.source.clone(),
                tools: Tool::ALL.iter().copied().filter(is_held).collect(),
            };
            (name.clone(), description)
        });
        Jobs(descriptions.collect())
    }
}

fn parse_order(order: delegate::Order) -> Result<Order, Refusal> {
    let delegate::Order { job, goal, input, items, paths, constraints, budget, after, subject, options } = order;
    let budget = Budget {
        millis: budget.seconds.map(|seconds| seconds.saturating_mul(1000)),
        tokens: budget.tokens,
        money: None,
    };
    let input = json::parse("the order's input", &input)?;
    let options = json::parse("the order's options", &options)?;
    Ok(Order { job, goal, input, items, paths, constraints, budget, after, subject, options })
}

fn to_wit_report(report: Report) -> delegate::Report {
    let Report { task, outcome, has_change, review, detail } = report;
    let outcome = match outcome {
        Ok(output) => {
            Ok(delegate::Delivery { output: output.to_string(), has_change, review: review.map(to_wit_review) })
        }
        Err(failure) => Err(failure.into()),
    };
    delegate::Report { task: task.to_string(), outcome, detail: json::value(detail).to_string() }
}

fn to_wit_review(review: Review) -> delegate::Review {
    let owner_job = match &review.verdict {
        Verdict::Rejected { owner_job, .. } => owner_job.clone(),
        _ => None,
    };
    delegate::Review { approved: review.is_approval(), owner_job, detail: json::value(review).to_string() }
}
