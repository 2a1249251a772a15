//! Graphs, launched often enough for a backend to compile them.

use ironwave_core::command::{Callback, Launch};
use ironwave_core::graph::Step;
use ironwave_core::{Buffer, Graph, MemoryKind, Result};

use crate::fixture::{Fixture, LEN, advanced, assert_held, assert_same, launch, noise, read};

cases! { Device;
    a_captured_chain_repeats,
    branches_fork_and_join,
    branches_on_one_buffer_keep_their_order,
    each_node_may_need_all_of_the_layer_before,
    a_changed_node_takes_effect,
    a_launch_orders_other_queues_and_outlives_its_graph,
    a_graph_may_call_the_host,
}

fn advance(f: &Fixture, data: &Buffer<u32>, addend: u32) -> Result<Step> {
    let kernel = f.kernel("advance")?;
    // SAFETY: the grid is the buffer's length.
    Step::new(unsafe { Launch::new(&kernel, data.len(), (data, addend)) })
}

fn a_captured_chain_repeats(f: &Fixture) -> Result<()> {
    let mut expected = noise::<u32>(1, LEN);
    let (data, triples) = (f.resident(&expected)?, f.queue.buffer::<[u8; 3]>(5)?);
    let (seen, flag) = (
        f.filled(MemoryKind::Pinned, &expected)?,
        f.resident(&[0_u32])?,
    );
    f.queue.begin_capture()?;
    for addend in 0..5_u32 {
        f.run("advance", LEN, (&data, addend))?;
    }
    f.queue.copy(&data, &seen)?;
    f.queue.fill(&triples, [1, 2, 3])?;
    f.queue.write_value(&flag, 0, 7)?;
    let mut graph = f.queue.end_capture()?.instantiate()?;
    for round in 0..4 {
        f.queue.fill(&triples, [0; 3])?;
        f.queue.fill(&flag, 0)?;
        graph.launch(&f.queue)?;
        expected = advanced(&expected, 0..5);
        assert_same(&f.read(&seen)?, &expected, round);
        assert_eq!(
            (f.read(&triples)?, f.read(&flag)?),
            (vec![[1, 2, 3]; 5], vec![7])
        );
    }
    Ok(())
}

fn branches_fork_and_join(f: &Fixture) -> Result<()> {
    let (main, side) = (f.manual_queue()?, f.manual_queue()?);
    let (a, b, sum) = (
        f.resident(&[0_u32; LEN])?,
        main.buffer(LEN)?,
        main.buffer::<u32>(LEN)?,
    );
    let (advance, add) = (f.kernel("advance")?, f.kernel("add")?);
    main.begin_capture()?;
    side.wait_for(&main.copy(&a, &b)?)?;
    launch(&main, &advance, LEN, (&a, 1_u32))?;
    launch(&side, &f.kernel("churn")?, LEN, (&b, 0_u32))?;
    main.wait_for(&launch(&side, &advance, LEN, (&b, 2_u32))?)?;
    launch(&main, &add, LEN, (&a, &b, &sum))?;
    let mut graph = main.end_capture()?.instantiate()?;
    let mut value = 0_u32;
    for round in 0..4 {
        graph.launch(&main)?;
        assert_same(&read(&main, &sum)?, &[2 * 31 * value + 3; LEN], round);
        value = 31 * value + 1;
    }
    Ok(())
}

fn branches_on_one_buffer_keep_their_order(f: &Fixture) -> Result<()> {
    let before = noise::<u32>(1, LEN);
    let (data, mut graph) = (f.resident(&before)?, Graph::new());
    for addend in 0..6 {
        graph.add(advance(f, &data, addend)?, &[])?;
    }
    let mut graph = graph.instantiate()?;
    (0..4).try_for_each(|_| graph.launch(&f.queue).map(drop))?;
    assert_eq!(f.read(&data)?, advanced(&before, (0..6).cycle().take(24)));
    Ok(())
}

fn each_node_may_need_all_of_the_layer_before(f: &Fixture) -> Result<()> {
    let (mut graph, mut layer) = (Graph::new(), Vec::new());
    let buffers = (0..4).map(|_| f.resident(&[0_u32; LEN]));
    let buffers = buffers.collect::<Result<Vec<_>>>()?;
    for addend in 1..4 {
        // Each buffer moves on to another branch.
        let turned = buffers
            .iter()
            .cycle()
            .skip(addend as usize)
            .take(buffers.len());
        let nodes = turned.map(|data| graph.add(advance(f, data, addend)?, &layer));
        layer = nodes.collect::<Result<_>>()?;
    }
    let mut graph = graph.instantiate()?;
    (0..4).try_for_each(|_| graph.launch(&f.queue).map(drop))?;
    for data in &buffers {
        assert_eq!(f.read(data)?, advanced(&[0; LEN], (1..4).cycle().take(12)));
    }
    Ok(())
}

fn a_changed_node_takes_effect(f: &Fixture) -> Result<()> {
    let (data, mut graph) = (f.resident(&[0_u32; LEN])?, Graph::new());
    let first = graph.add(advance(f, &data, 1)?, &[])?;
    let second = graph.add(advance(f, &data, 2)?, &[first])?;
    let mut graph = graph.instantiate()?;
    (0..3).try_for_each(|_| graph.launch(&f.queue).map(drop))?;
    *graph.node_mut(second).expect("the node is there") = advance(f, &data, 9)?;
    (0..3).try_for_each(|_| graph.launch(&f.queue).map(drop))?;
    let addends = [[1, 2]; 3].into_iter().chain([[1, 9]; 3]).flatten();
    assert_eq!(f.read(&data)?, advanced(&[0; LEN], addends));
    Ok(())
}

fn a_launch_orders_other_queues_and_outlives_its_graph(f: &Fixture) -> Result<()> {
    let (data, mut graph) = (f.resident(&[0_u32; LEN])?, Graph::new());
    let first = graph.add(advance(f, &data, 1)?, &[])?;
    graph.add(advance(f, &data, 2)?, &[first])?;
    let mut executable = graph.instantiate()?;
    (0..2).try_for_each(|_| executable.launch(&f.queue).map(drop))?;
    let gate = f.hold(&f.queue)?;
    executable.launch(&f.queue)?;
    let download = f.context.queue()?.download(&data)?;
    drop((graph, executable, data));
    assert_held(&download.event());
    gate.complete();
    assert_eq!(download.wait()?, advanced(&[0; LEN], [1, 2, 1, 2, 1, 2]));
    Ok(())
}

fn a_graph_may_call_the_host(f: &Fixture) -> Result<()> {
    let (data, mut graph) = (f.resident(&[0_u32; LEN])?, Graph::new());
    let (sender, receiver) = std::sync::mpsc::channel();
    let first = graph.add(advance(f, &data, 1)?, &[])?;
    graph.add(
        Step::new(Callback::new(move || _ = sender.send(())))?,
        &[first],
    )?;
    let mut graph = graph.instantiate()?;
    (0..3).try_for_each(|_| graph.launch(&f.queue).map(drop))?;
    assert_eq!(f.read(&data)?, advanced(&[0; LEN], [1; 3]));
    assert_eq!(receiver.try_iter().count(), 3);
    Ok(())
}
