// What Django's admin scripts show and ship no Chinese for. Nothing loads this: it keeps them in our catalogue.
gettext('Choose %s by selecting them and then select the "Choose" arrow button.');
gettext('Remove %s by selecting them and then select the "Remove" arrow button.');
gettext("Choose all %s");
gettext("Choose selected %s");
gettext("Remove all %s");
gettext("Remove selected %s");
gettext("(click to clear)");
