from sigverify.cli import main

main()
