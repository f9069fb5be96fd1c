from cpgfind.cli.main import main

main()
