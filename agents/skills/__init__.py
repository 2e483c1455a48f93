"""Skills: instructions, with their files, that an agent loads when a task calls for them."""
