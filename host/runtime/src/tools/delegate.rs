//! `delegate`: ordering tasks, and hearing how they ended.

use remit_core::contract::{JobDescription, Jobs};
use remit_core::ledger::{Budget, News, Order, Report, Request, Review, Verdict};
use remit_core::types::{Refusal, TaskId, Tool, json, text};
use serde_json::Value;

use super::bindings::wit::delegate;
use super::{Agent, Reply};

impl delegate::Host for Agent {
    async fn jobs(&mut self) -> wasmtime::Result<String> {
        let context = &*self.context()?;
        let act = async {
            let team = &context.run.team;
            let jobs = team.jobs.iter().filter(|(name, _)| context.grant.delegate.allows(name)).map(|(name, job)| {
                let tools: Vec<Tool> = Tool::ALL
                    .iter()
                    .copied()
                    .filter(|tool| team.roles_for(name).any(|(_, role)| role.grant.holds(*tool)))
                    .collect();
                (
                    name.clone(),
                    JobDescription { takes: job.takes.source.clone(), returns: job.returns.source.clone(), tools },
                )
            });
            Ok(json::value(Jobs(jobs.collect())).to_string())
        };
        Ok(context.call("delegate.jobs", "", (), act).await??)
    }

    async fn assign(&mut self, order: delegate::Order) -> Reply<String> {
        let request = parse(order).map(|order| Request::Assign { order });
        Ok(self.context()?.ask_if::<TaskId>("delegate.assign", request).await?.map(|id| id.to_string()))
    }

    async fn split(&mut self, orders: Vec<delegate::Order>) -> Reply<Vec<String>> {
        let request = orders.into_iter().map(parse).collect::<Result<_, _>>().map(|orders| Request::Split { orders });
        Ok(self.context()?.ask_if::<Vec<TaskId>>("delegate.split", request).await?.map(text::strings))
    }

    async fn revise(&mut self, task: String, note: String) -> Reply<String> {
        Ok(self
            .context()?
            .ask::<TaskId>(Request::Revise { task, note })
            .await?
            .map(|id| id.to_string())
            .map_err(Into::into))
    }

    async fn wait(&mut self, timeout: Option<u64>) -> wasmtime::Result<delegate::News> {
        Ok(match self.context()?.ask(Request::Wait { timeout }).await?? {
            News::Report(told) => delegate::News::Report(report(*told)),
            News::Mail => delegate::News::Mail,
            News::Timeout => delegate::News::Timeout,
            News::Idle => delegate::News::Idle,
        })
    }

    async fn cancel(&mut self, task: String, reason: String) -> Reply<()> {
        Ok(self.context()?.ask(Request::Cancel { task, reason }).await?.map_err(Into::into))
    }
}

fn parse(order: delegate::Order) -> Result<Order, Refusal> {
    let delegate::Order { job, goal, input, items, paths, constraints, budget, after, subject, options } = order;
    let budget = Budget { millis: budget.seconds.map(|seconds| seconds.saturating_mul(1000)), tokens: budget.tokens };
    let (input, options) = (json::parse("the order's input", &input)?, json::parse("the order's options", &options)?);
    Ok(Order { job, goal, input, items, paths, constraints, budget, after, subject, options })
}

fn report(Report { task, outcome, has_change, review, detail }: Report) -> delegate::Report {
    let told = |review: Review| {
        let owner_job =
            if let Verdict::Rejected { owner_job, .. } = &review.verdict { owner_job.clone() } else { None };
        delegate::Review { approved: review.is_approval(), owner_job, detail: json::value(review).to_string() }
    };
    let delivery =
        |output: Value| delegate::Delivery { output: output.to_string(), has_change, review: review.map(told) };
    delegate::Report {
        task: task.to_string(),
        outcome: outcome.map(delivery).map_err(Into::into),
        detail: json::value(detail).to_string(),
    }
}
