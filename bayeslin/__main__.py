from bayeslin._cli.main import main

main(prog_name="bayeslin")
