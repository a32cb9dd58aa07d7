"""Operations on Forgejo and Gitea. Each folder, or each module with tools, is an area."""
