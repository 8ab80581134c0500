from shunter.cli.app import main

main()
