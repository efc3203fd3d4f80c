//! Lays out an audit for a web page.

use maud::{Markup, html};
use remit_core::types::Tool;

use super::Audit;
use super::screen::short_component_name;
use crate::html::widgets::{code, lines, plain, prose, table};

impl Audit<'_> {
    pub fn html(&self) -> Markup {
        let limits = self.limits.iter().map(|limit| [code(&limit.key), plain(&limit.set_by), prose(&limit.value)]);
        html! {
            @for warning in self.warnings() { p class="notice bad" { b { "Warning: " } (prose(&warning)) } }
            h2 { "Roles" }
            (self.tools_table())
            h2 { "Rules" }
            dl { @for row in self.fact_rows() { dt { (row[0]) } dd { (prose(&row[1])) } } }
            @if let Some(limits) = table(["Limit", "Set by", "Value"], limits) { h2 { "Limits" } (limits) }
        }
    }

    /// A column for each role, and a row for each tool that any of them holds.
    fn tools_table(&self) -> Markup {
        let roles = self.roles();
        let tools = Tool::ALL.iter().filter(|tool| self.team.holders(**tool).next().is_some());
        html! {
            div class="scroll" tabindex="0" {
                table class="grants" {
                    tr { td {} @for (name, _) in &roles { th scope="col" { (plain(name)) } } }
                    tr { th scope="row" { "job" } @for (_, role) in &roles { td { (plain(&role.job)) } } }
                    tr {
                        th scope="row" { "component" }
                        @for (name, role) in &roles {
                            @let digest = self.components.get(*name).map(|component| component.manifest.digest.short());
                            td { (plain(short_component_name(&role.component))) br; (code(&digest.unwrap_or_default())) }
                        }
                    }
                    @for tool in tools {
                        tr {
                            th scope="row" { (tool.name()) }
                            @for (name, role) in &roles {
                                td class=[role.grant.holds(*tool).then_some("held")] {
                                    (lines(self.tool_column(name, role, *tool).iter().map(|limit| plain(limit))))
                                }
                            }
                        }
                    }
                }
            }
            p class="dim" { "A role can call no other tool. * marks one that is granted, and that its component doesn't import." }
        }
    }
}
