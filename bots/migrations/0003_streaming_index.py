from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("bots", "0002_sign_in")]

    operations = [
        migrations.AddIndex(
            model_name="inbound",
            index=models.Index(
                condition=models.Q(("stream__isnull", False)), fields=["conversation"], name="inbound_streaming"
            ),
        ),
    ]
