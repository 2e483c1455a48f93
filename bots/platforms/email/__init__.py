from django.utils.translation import gettext_lazy as _

from bots.platforms.declaration import Field, Platform

_SECURITY = ("auto", "tls", "starttls")
_BY_PORT = _("auto means STARTTLS on ports 25, 143 and 587, and TLS on any other.")

PLATFORM = Platform(
    "email",
    _("Email"),
    "bots.platforms.email.adapter.Email",
    [
        Field("address", _("email address"), required=True),
        Field("username", _("username"), help=_("If it is not the address.")),
        Field("password", _("password"), required=True, secret=True, help=_("Often an app password.")),
        Field("imap_host", _("IMAP server"), required=True, address=True),
        Field("imap_port", _("IMAP port"), 993, address=True),
        Field("imap_security", _("IMAP security"), "auto", choices=_SECURITY, help=_BY_PORT),
        Field("smtp_host", _("SMTP server"), required=True, address=True),
        Field("smtp_port", _("SMTP port"), 465, address=True),
        Field("smtp_security", _("SMTP security"), "auto", choices=_SECURITY, help=_BY_PORT),
        Field(
            "authserv_id",
            _("authenticating server"),
            help=_(
                "The name with which your mail server signs its Authentication-Results header, such as "
                "mx.google.com. No mail is answered without it; Test suggests it."
            ),
        ),
        Field("domains", _("your domains"), help=_("Their senders belong to the organisation.")),
        Field("aliases", _("other addresses"), help=_("That also lead to this mailbox.")),
        Field("folder", _("folder"), "INBOX"),
        Field(
            "ca_file",
            _("CA file"),
            address=True,
            help=_("The path of your own certificate authority's PEM file."),
        ),
    ],
    account="address",
    vouches=True,
    order=6,
)
