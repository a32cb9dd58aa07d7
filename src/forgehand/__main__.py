from forgehand.cli.starting import importing

with importing():
    from forgehand.cli.main import main

if __name__ == "__main__":
    main()
