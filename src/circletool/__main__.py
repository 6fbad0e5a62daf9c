from circletool.cli import main

main()
