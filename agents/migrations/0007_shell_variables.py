from django.db import migrations

import tools.secrets


class Migration(migrations.Migration):
    dependencies = [("agents", "0006_skills")]

    operations = [
        migrations.AddField(
            model_name="agent",
            name="shell_variables",
            field=tools.secrets.SecretMapField(
                blank=True,
                help_text='For skills that need one, as JSON: {"NAME": "value"}. Whoever can use the shell can read them.',
                verbose_name="environment variables",
            ),
        ),
    ]
