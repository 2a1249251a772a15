"""OpenMM's HIP platform against its reference platform, on a small box of water."""

from typing import Any

import numpy as np
import openmm
from numpy.testing import assert_allclose
from openmm import app, unit

import cases


def compare(force_field: str, method: Any) -> None:
    """Compares the forces at the start, and the positions after five steps."""
    box = app.Modeller(app.Topology(), [])
    box.addSolvent(app.ForceField("tip3p.xml"), boxSize=openmm.Vec3(1.3, 1.3, 1.3))
    system = app.ForceField(force_field).createSystem(
        box.topology, nonbondedMethod=method, nonbondedCutoff=0.6 * unit.nanometer
    )
    results = []
    for name in ["HIP", "Reference"]:
        integrator = openmm.VerletIntegrator(0.0005)
        context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(name))
        context.setPositions(box.positions)
        forces = context.getState(forces=True).getForces(asNumpy=True)
        integrator.step(5)
        positions = context.getState(positions=True).getPositions(asNumpy=True)
        results.append([it.value_in_unit_system(unit.md_unit_system) for it in (forces, positions)])
    (forces, positions), (expected_forces, expected_positions) = results
    assert np.linalg.norm(forces - expected_forces) < 1e-3 * np.linalg.norm(expected_forces)
    assert_allclose(positions, expected_positions, atol=1e-5)


def particle_mesh_ewald() -> None:
    compare("tip3p.xml", app.PME)


def amoeba() -> None:
    compare("amoeba2018.xml", app.PME)


cases.run(particle_mesh_ewald, amoeba)
