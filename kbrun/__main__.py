from kbrun.cli.main import main

main()
