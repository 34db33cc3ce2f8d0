<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.ratelimit</groupId>
    <artifactId>ratelimit-parent</artifactId>
    <version>0.2.0</version>
    <relativePath>../../../pom.xml</relativePath>
  </parent>

  <artifactId>ratelimit-consumers</artifactId>
  <packaging>pom</packaging>
  <name>ratelimit consumer tests</name>
  <description>Installs the starter, then builds a separate application with it, once per line of invoker.properties.</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.ratelimit</groupId>
      <artifactId>ratelimit-spring-boot-starter</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <directory>../../target/it</directory>
    <plugins>
      <plugin>
        <artifactId>maven-invoker-plugin</artifactId>
        <version>3.10.1</version>
        <configuration>
          <projectsDirectory>${basedir}</projectsDirectory>
          <cloneProjectsTo>${project.build.directory}/projects</cloneProjectsTo>
          <streamLogsOnFailures>true</streamLogsOnFailures>
          <mavenOpts>-XX:TieredStopAtLevel=1</mavenOpts>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>install</goal>
              <goal>run</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
