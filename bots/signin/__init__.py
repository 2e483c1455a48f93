"""How people get an account and get into it: sign-in methods, invitations and lists of people."""
