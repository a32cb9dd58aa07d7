"""Operations on Redmine. Each folder with tools is an area."""
