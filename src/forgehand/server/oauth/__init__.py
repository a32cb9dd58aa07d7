"""`--auth oauth`: forgehand as the authorization server for its clients. They never see an instance's token."""
