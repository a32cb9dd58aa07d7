"""Operations on Forgejo and Gitea, one module per noun."""
