"""The kinds of campaign. `contract` says what one is; each package here is one."""
