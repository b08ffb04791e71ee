from glaucoma_fusion.cli import main

main(prog_name="gfuse")
