"""Cross-validated, fused and explained glaucoma classifiers from fundus photographs."""
