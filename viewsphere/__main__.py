from viewsphere.cli import main

main()
