from reflin._cli import main

main(prog_name="reflin")
