//! Enforces the budgets in money: those of a task and the tasks above it, and that of its role.
//!
//! Money is reserved together with tokens, so calls that are made at the same time can't overspend a shared budget.

use super::budgets::TokenRequest;
use super::{Ledger, least};
use crate::types::{Money, MoneyAccount, Prices, Refusal, TaskId};

impl Ledger {
    /// The smallest difference between one of the task's limits and what has been `used` of it.
    fn least_money(&self, id: TaskId, used: impl Fn(MoneyAccount) -> Money) -> Option<Money> {
        let of_tasks = self.payers(id).filter_map(|payer| {
            Some(least(self.job_of(payer).money, payer.terms.budget.money)?.minus(used(payer.money)))
        });
        let of_role = self.task(id).role().and_then(|role| {
            let account = self.role_money.get(role).copied().unwrap_or_default();
            Some(self.team.roles.get(role)?.money?.minus(used(account)))
        });
        of_tasks.chain(of_role).min()
    }

    /// How much more the task may spend, or `None` if there is no limit.
    pub(super) fn money_left(&self, id: TaskId) -> Option<Money> {
        self.least_money(id, |account| account.spent)
    }

    fn prices_for(&self, id: TaskId) -> Option<Prices> {
        self.team.model_of(self.role_of(id)?)?.spec.prices
    }

    /// How many tokens the money that is not reserved would pay for. It is refused if no waiting could make it enough.
    pub(super) fn affordable_tokens(&self, id: TaskId, request: TokenRequest) -> Result<u64, Refusal> {
        let unreserved = self.least_money(id, |account| account.spent.plus(account.reserved));
        let (Some(left), Some(unreserved), Some(prices)) = (self.money_left(id), unreserved, self.prices_for(id))
        else {
            return Ok(u64::MAX);
        };
        let needed = prices.most_for(request.input, request.least.saturating_sub(request.input));
        if left < needed {
            return Err(Refusal::OutOfMoney { left, needed });
        }
        if unreserved < needed {
            return Ok(0);
        }
        Ok(request.input.saturating_add(prices.output_for(unreserved, request.input)).max(request.least))
    }

    pub(super) fn reserve_money(&mut self, id: TaskId, input_tokens: u64, output_tokens: u64) {
        let Some(prices) = self.prices_for(id) else { return };
        let money = prices.most_for(input_tokens, output_tokens);
        if let Some(work) = self.task_mut(id).work_mut() {
            work.reserved_money = money;
            self.update_accounts(id, |account| account.reserved = account.reserved.plus(money));
        }
    }

    pub(super) fn free_money(&mut self, id: TaskId) {
        let Some(work) = self.task_mut(id).work_mut() else { return };
        let money = std::mem::take(&mut work.reserved_money);
        self.update_accounts(id, |account| account.reserved = account.reserved.minus(money));
    }

    pub(super) fn charge_money(&mut self, id: TaskId, money: Money) {
        self.update_accounts(id, |account| account.spent = account.spent.plus(money));
    }

    fn update_accounts(&mut self, id: TaskId, update: impl Fn(&mut MoneyAccount)) {
        self.update_payers(id, |payer| update(&mut payer.money));
        if let Some(role) = self.task(id).role().cloned() {
            update(self.role_money.entry(role).or_default());
        }
    }
}
