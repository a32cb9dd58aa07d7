"""The page on which a person looks after their own clients, instances and held writes."""
