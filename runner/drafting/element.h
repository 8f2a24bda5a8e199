// The signature of this function tells the type of a variable's elements.
template <class runner_type>
void runner_element(std::remove_all_extents_t<runner_type>*) {}
