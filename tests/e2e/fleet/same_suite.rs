//! Tests of a home and of a server that is one process, run again on PostgreSQL and on a fleet.

use crate::harness::fleet::Setting;

macro_rules! again {
    ($setting:ident: $($module:ident::$test:ident,)*) => {$(
        #[test]
        #[ignore = "needs PostgreSQL and Temporal"]
        fn $test() {
            Setting::$setting.choose();
            crate::$module::$test();
        }
    )*};
}

again! { Database:
    storage_suite::rows_come_back_exactly_from_any_cursor_and_a_group_is_stored_whole_or_not_at_all,
    storage_suite::one_holder_has_the_lock_at_a_time_and_looking_does_not_take_it,
    storage_suite::runs_are_listed_once_they_have_begun_and_a_half_made_one_can_be_made_again,
    storage_suite::commands_reach_the_holder_in_order_and_each_gets_its_own_reply,
    storage_suite::a_component_is_kept_by_its_digest_until_it_is_old_and_unused,
    steering::a_live_run_shows_its_draft_and_takes_an_instruction,
    steering::a_follow_up_has_the_same_team_and_moves_the_same_branch,
    steering::a_follow_up_starts_from_the_draft_which_still_has_to_pass_the_gate,
    swaps::the_next_review_uses_a_swapped_verifier_and_each_verdict_names_its_own,
    proofs::a_fresh_clone_and_a_public_key_show_who_approved_what,
}

again! { Fleet:
    server_runs::a_question_is_answered_under_the_tokens_name_and_only_by_the_teams_people,
    server_runs::a_run_can_be_told_and_cancelled_in_the_queue_and_while_it_runs,
    server_runs::only_an_admin_swaps_and_only_a_verifier_for_a_listed_component,
    server_runs::a_key_makes_one_run_and_the_list_has_pages_and_filters,
    server_runs::a_repository_at_a_url_is_fetched_for_each_ticket_and_gets_the_branch_but_none_of_its_own_is_moved,
    server_access::every_route_of_the_api_refuses_a_missing_revoked_or_too_narrow_token,
    server_access::every_page_needs_a_session_with_its_scope_and_no_other_site_can_send_a_form,
    survey_tables::a_server_surveys_documents_and_its_client_writes_the_table,
    forge_loop::a_label_becomes_a_pull_request_that_a_review_adds_to_and_a_fresh_clone_verifies,
}
