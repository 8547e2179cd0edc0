from gradewell.cli import main

main()
