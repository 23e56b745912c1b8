//! Keeps account of how what runs differs from the stack's record, and restores the live release
//! after a stack operation.

mod aftermath;
mod code_hashes;
mod decoy;
mod earlier;
mod going_live;
mod known_aliases;
mod lagging;
mod overlapped;
mod repair;
mod restore;
mod right_code;
mod spacers;
mod stand_ins;
mod touched;
mod unrepaired;
mod versions;

pub use self::{
    aftermath::{catch_up, record_operation, survey},
    code_hashes::keep_known_hashes,
    decoy::decoy_change,
    earlier::{Likeness, Wanted, note_serving, read_earlier_versions},
    going_live::{go_live, go_live_settled, go_live_unsettled, retry_settle},
    known_aliases::{READS_IN_A_ROW, learn_aliases, remember_alias, remember_aliases},
    lagging::{follow_rollback, repair_lagging},
    overlapped::{go_on_record, is_overlapped},
    repair::{prepare_repair, record_repair, without_idle_steps},
    restore::restricted,
    right_code::{
        Irreplaceable, add_code_to_publish, keep_saved_code, refuse_foreign_code, right_code,
        use_saved_code, with_saved_code,
    },
    spacers::{
        end_spacers, has_version_ahead, is_newest, is_shared, prepare_for_other_tools, spacer_run,
    },
    stand_ins::{note_functions_past_their_version, read_version},
    touched::{
        foreign_environments, note_touched, note_written, record_created, record_crossed,
        record_decoys, record_swapped, record_undone,
    },
    unrepaired::{add_unrepaired, forget_unrepaired, left_unrepaired},
    versions::{in_use, is_ahead, versions_of},
};
