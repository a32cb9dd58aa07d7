from forgehand.cli.main import main

main()
