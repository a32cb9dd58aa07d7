"""Operations on Redmine, one module per noun."""
