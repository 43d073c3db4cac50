from proftui.cli.main import run

run()
