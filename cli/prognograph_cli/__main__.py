from prognograph_cli.main import main

main()
