find_package(nlohmann_json REQUIRED)

gputally_library(agent_cli USES core render kube listener agent terminal
                 LINKS nlohmann_json::nlohmann_json)

add_executable(gputally-agent main.cpp)
target_link_libraries(gputally-agent PRIVATE gputally_agent_cli)
gputally_install(gputally-agent)
