from sigcapture.cli import main

main()
