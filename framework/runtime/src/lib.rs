//! Lagotto's runtime: frames, calls, profiles, assumptions, shapes and tiers.
