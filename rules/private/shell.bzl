"""Scripts that start `granary`."""

def quote(word):
    return "'%s'" % word.replace("'", "'\\''")

def write_script(ctx, command):
    """Writes a script that runs `command`, which is shell code, with the script's own arguments."""
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, '#!/bin/sh\nexec %s "$@"\n' % " ".join(command), is_executable = True)
    return script
