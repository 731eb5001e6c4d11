from beyondtask.cli.commands import main

main()
