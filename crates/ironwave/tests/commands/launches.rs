//! Launches that are refused, while the program looks away.

use ironwave::report::Kind::BadLaunch;

use crate::rig::{ClRig, HipRig, Rig, text};

#[test]
fn an_argument_is_missing() {
    let finding = HipRig::pair(BadLaunch, |rig, is_fixed| {
        let [d, o] = rig.buffers();
        let _ignored = match is_fixed {
            true => rig.launch("consume", &[&d, &o], rig.a),
            false => rig.launch("consume", &[&d], rig.a),
        };
        Ok(())
    });
    insta::assert_snapshot!(text(&finding));
    ClRig::pair(BadLaunch, |rig, is_fixed| {
        let [d, o] = rig.buffers();
        let mems = &[&d, &o][..1 + usize::from(is_fixed)];
        let _ignored = rig.launch(&rig.queue(0), "consume", mems, &[]);
        Ok(())
    });
}

#[test]
fn a_block_is_above_the_launch_bound_or_empty() {
    for threads in [128, 0] {
        HipRig::pair(BadLaunch, |rig, is_fixed| {
            let ([d], threads) = (rig.buffers(), if is_fixed { 64 } else { threads });
            let _ignored = rig.launch_items("bounded", threads, &[&d], rig.a);
            Ok(())
        });
    }
}
