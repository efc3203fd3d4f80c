//! A ticket's workflow. It has a worker take a turn, and then ends or waits for the next signal.
//!
//! The database says what a ticket needs, and a turn that isn't needed does nothing. So a signal is safe to send twice, and a
//! workflow that has been lost is simply started again. Temporal replays this code against the histories of earlier
//! releases, so what it asks of Temporal, and in which order, must not change under this name.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::select;
use temporalio_sdk::{
    ActivityOptions, ContinueAsNewOptions, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult,
};

use super::activity::Activities;

/// Servers run the workflows, on this task queue. So a worker that freezes holds up nothing but its own turns.
pub const TASK_QUEUE: &str = "remit.workflows";
/// Temporal wants some limit on a turn. A run's own budget is the real one.
const LONGEST_TURN: Duration = Duration::from_secs(365 * 24 * 3600);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(10);

/// Says that a ticket needs a worker: it is new, or a person has answered or resumed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wake {
    /// The signal's own id.
    pub id: String,
    pub run: String,
    pub task_queue: String,
    /// How long a worker may be silent before its turn is handed to another.
    pub takeover_millis: u64,
}

#[workflow]
pub struct TicketWorkflow {
    current: Wake,
    next: Option<Wake>,
}

#[workflow_methods]
impl TicketWorkflow {
    #[init]
    pub fn new(_context: &WorkflowContextView, current: Wake) -> Self {
        Self { current, next: None }
    }

    /// Each turn has a history of its own, so that a long-lived ticket never outgrows Temporal's limit.
    #[run(name = "remit.ticket")]
    pub async fn run(context: &mut WorkflowContext<Self>) -> WorkflowResult<()> {
        let Wake { run, task_queue, takeover_millis, .. } = context.state(|state| state.current.clone());
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_TURN)
            .task_queue(task_queue)
            .heartbeat_timeout(Duration::from_millis(takeover_millis))
            .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_RETRY_DELAY).build())
            .build();
        let has_ended = select! {
            has_ended = context.execute_activity(Activities::take_turn, run, options) => has_ended?,
            _ = context.wait_condition(Self::has_changed_queue) => false,
        };
        if !has_ended {
            context.wait_condition(|state| state.next.is_some()).await?;
        }
        if let Some(next) = context.state(|state| state.next.clone()) {
            context.continue_as_new(next, ContinueAsNewOptions::default())?;
        }
        Ok(())
    }

    /// The signal that started the workflow comes here too.
    #[signal]
    pub fn wake(&mut self, _context: &mut SyncWorkflowContext<Self>, wake: Wake) {
        if wake.id != self.current.id {
            self.next = Some(wake);
        }
    }
}

impl TicketWorkflow {
    fn has_changed_queue(&self) -> bool {
        self.next.as_ref().is_some_and(|next| next.task_queue != self.current.task_queue)
    }
}
